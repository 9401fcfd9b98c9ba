#!/usr/bin/env bash
# Remakes the README's pictures from Greg Zaal's CC0 worlds. Needs Debian's blender-data, ffmpeg and imagemagick.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"

for world in sunrise courtyard; do
  ffmpeg -v error -i "/usr/share/blender/datafiles/studiolights/world/$world.exr" -pix_fmt rgb48be linear.png -y
  convert linear.png -gamma 3.4 -depth 8 -strip "$world.png"
done

pano convert sunrise.png --to view --yaw -75 --fov 80 --size 400 -o "$here/photo.jpg" --overwrite
pano outpaint "$here/photo.jpg" --size 1024 -o sphere.png
convert "$here/photo.jpg" sphere.png -resize x300 +append -strip -quality 88 "$here/outpaint.jpg"

pano inpaint courtyard.png --region -151,-36,18 --preview preview.png -o repaired.png
convert preview.png -resize x300 -strip -quality 88 "$here/inpaint.jpg"
