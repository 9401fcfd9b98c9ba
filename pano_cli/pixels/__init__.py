"""Arrays of (row, column, channel): grey or RGB, then maybe alpha. Nothing here knows of spheres or files."""
