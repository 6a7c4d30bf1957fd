"""The five landmarks of a face.

They are (n, 5, 2) x, y in pixels, and NaN where unknown. The order is the
eyes, the nose and the mouth's corners, each pair from the image's left.
"""

LANDMARKS = 5
# Each landmark's index after a horizontal flip.
MIRRORED = [1, 0, 2, 4, 3]
