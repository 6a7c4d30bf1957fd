"""The defaults of ``blur``, importable without any heavy dependency."""

from typing import Final

# Chosen on held-out training images, by the rule in docs/blur.md.
SCORE_THRESHOLD = 0.2
# A fraction of a box's size, on each side. It covers ears and most hair.
MARGIN = 0.25
# 'zoom' alone is faster, but misses some small faces.
SIZE: Final = 'original'
# Seconds, each way.
CARRY = 0.5

# Unless the user states a threshold, the settings below apply too. Scores are
# multiples of the model's `blur_score_threshold`, and sizes are a box's longer
# side in pixels.
# A small face needs the first score, a large one the second, and the sizes
# between an interpolated one.
SMALL_SIZE, LARGE_SIZE = 32, 96
SMALL_FACTOR, LARGE_FACTOR = 2.0, 1.5
# In a crowd, most small low-score detections are faces, so they need only this
# score. From it on, a detection is also rescored, and can continue a track.
CANDIDATE_FACTOR = 0.25
# A crowd is so many confident faces, within this factor of a box's size.
CROWD_FACE_COUNT, CROWD_SIZE_RATIO = 2, 3
# Each of them admits so many such detections, by descending score. Without a
# limit, two false positives on a fine pattern would admit hundreds.
MAX_UNCERTAIN_PER_FACE = 3
# From this score a detection is confident, and needs no confirmation.
CONFIDENT_FACTOR = 2.5
# No factor raises a threshold above this score.
MAX_SCALED_SCORE = 0.6
# A track without a confident detection is propagated once it has this many.
MIN_OBSERVATIONS = 3

# The longer side, in input pixels, of the pass that finds new faces between
# a video's keyframes. It is twice that of `detect`.
VIDEO_COARSE_SIDE = 512
