import cv2
import numpy as np
import torch

from mmfacedet.datasets.transforms.tile_mosaic import draw_tile
from mmfacedet.datasets.transforms.tile_planner import TilePlanner
from mmfacedet.engine.resident.atlas import AtlasLayout, render_views
from mmfacedet.engine.resident.train import load_atlas
from mmfacedet.media.letterbox import PAD_VALUE
from tests.painted_faces import PaintedFaces


def test_render_views_matches_tile_mosaic(device):
    np.random.seed(0)
    source = PaintedFaces()
    for image in source.images:
        # Grey texture exposes a shift of half a pixel in the luma plane.
        texture = np.random.randint(256, size=image.shape[:2], dtype='u1')
        image[:] = cv2.GaussianBlur(texture, (3, 3), 0)[..., None]
        image[..., 2] = image[..., 0] // 1.2
    planner = TilePlanner(size=128, quarter_turn_prob=0.5)
    views = [planner.plan_view(source, 0).tiles for _ in range(24)]
    assert len({tile.level for tiles in views for tile in tiles}) > 2
    expected = np.full((len(views), 128, 128, 3), PAD_VALUE, np.uint8)
    for canvas, tiles in zip(expected, views, strict=True):
        for tile in tiles:
            draw_tile(canvas, source.images[tile.image_index], tile)

    layout = AtlasLayout(source.sizes)
    atlas = load_atlas(source, layout, torch.device(device))
    arrays = layout.encode_tiles(views, 128)
    actual = render_views(atlas, *(torch.tensor(a).to(device) for a in arrays))
    errors = abs(actual.cpu().numpy().astype(int) - expected)
    assert errors.mean() < 1.2
    assert np.percentile(errors, 98) <= 5


def test_atlas_layout_takes_two_bytes_a_pixel():
    layout = AtlasLayout([(64, 32), (1, 1)])
    level_lengths = [2048 + 1024, 512 + 256, 128 + 64, 32 + 16]
    assert layout.offsets[0].tolist() == [0, *np.cumsum(level_lengths[:3])]
    assert layout.byte_count == sum(level_lengths) + 4 * 3
