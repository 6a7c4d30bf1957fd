"""The test view for photos of any resolution."""

from mmyolo.registry import TRANSFORMS

from mmfacedet.datasets.transforms.letterbox import FaceLetterbox


@TRANSFORMS.register_module()
class FaceShrink(FaceLetterbox):
    """:class:`FaceLetterbox` that never enlarges.

    In a phone's photo at its original size, a near face is larger than any
    that a small network can see whole.
    """

    def transform(self, results: dict) -> dict:
        limit = self.long_side
        if limit and max(results['img'].shape[:2]) > limit:
            results = super().transform(results)
        else:
            results = FaceLetterbox(None).transform(results)
        return dict(results, test_size=f'long side at most {limit}')
