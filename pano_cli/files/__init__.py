"""Pictures, metadata, masks and cube layouts on disk."""
