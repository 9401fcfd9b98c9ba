"""The page of `pano edit`, and the local server behind it. No image logic."""
