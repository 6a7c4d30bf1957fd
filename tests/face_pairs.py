"""A scene with two red squares, for the tests of corrections."""

from tests.clips import count_red_pixels, make_scene


def make_pair(x=8):
    """Two 16-pixel faces, at (x, 8) and (70, 40)."""
    image = make_scene(x, 8)
    image[32:] = make_scene(70, 40)[32:]
    return image


def get_visibility(image):
    return [count_red_pixels(half) > 100 for half in (image[:32], image[32:])]
