"""Training, export and evaluation: the only code that imports torch."""
