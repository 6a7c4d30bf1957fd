"""Which images of a benchmark a score covers."""

from collections.abc import Collection

from mmfacedet.errors import InputError


def validate_image_names(
    names: Collection[str], ground_truth: Collection[str]
) -> None:
    """Raise if there are no images, or the ground truth lacks one."""
    if not names:
        raise InputError('There are no images to score.')
    for name in names:
        if name not in ground_truth:
            raise InputError(
                f'The ground truth has no image {name}; its names look like '
                f'{next(iter(ground_truth))}. Is it for another split or '
                'data set?'
            )


def validate_coverage(
    source: str, names: Collection[str], ground_truth: Collection[str]
) -> None:
    """Raise if a result file or directory omits images."""
    missing = [name for name in ground_truth if name not in names]
    if missing:
        raise InputError(
            f'{source} lacks {len(missing):,} of {len(ground_truth):,} '
            f'images, first {missing[0]}. An image without detections needs '
            'its name and a count of 0. To score only the images that are '
            'there, pass --partial.'
        )


def describe_coverage(images: int, total: int) -> str:
    """Label a score, so that a partial one is not read as complete."""
    if images < total:
        return f'partial: {images:,} of {total:,} images'
    return f'{total:,} images'
