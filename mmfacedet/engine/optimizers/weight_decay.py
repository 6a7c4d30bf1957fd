"""Scales YOLOv5's weight decay with the total batch size."""

_DEFAULT_BASE_BATCH_SIZE = 64


def has_batch_weight_decay(optim_wrapper: dict) -> bool:
    """Return whether the config asks MMYOLO to scale the decay by batch."""
    return (
        optim_wrapper.get('constructor') == 'YOLOv5OptimizerConstructor'
        and 'batch_size_per_gpu' in optim_wrapper['optimizer']
    )


def scale_weight_decay(optim_wrapper: dict, batch_size: int) -> float:
    """Keep the decay per image constant, and return the new decay.

    YOLOv5 accumulates gradients to 64 images, so its decay is for that many.
    MMYOLO's constructor assumes the accumulation but does not enable it.

    Args:
        optim_wrapper: The config, which is changed in place.
        batch_size: Images per iteration, over all processes.
    """
    optimizer = optim_wrapper['optimizer']
    # Without this key, the constructor does not scale the decay again.
    del optimizer['batch_size_per_gpu']
    base_batch_size = (optim_wrapper.get('paramwise_cfg') or {}).get(
        'base_total_batch_size', _DEFAULT_BASE_BATCH_SIZE
    )
    # mmengine averages accumulated gradients, so accumulation adds no factor.
    optimizer['weight_decay'] = (
        optimizer.get('weight_decay', 0) * batch_size / base_batch_size
    )
    return optimizer['weight_decay']
