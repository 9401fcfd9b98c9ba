"""Knowing what is in a picture."""
