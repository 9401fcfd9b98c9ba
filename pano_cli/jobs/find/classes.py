"""What the scene network marks, in the order of its channels. The first four share each pixel between them."""

CLASSES = "sky", "ceiling", "ground", "upright", "subject", "rig"
SKY, CEILING, GROUND, UPRIGHT, SUBJECT, RIG = range(len(CLASSES))
SURFACES = 4
