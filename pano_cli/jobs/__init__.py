"""Outpaint, inpaint and convert: arrays in, arrays out."""
