"""Packs a float32 and an index into one int64, since MPS lacks float64."""

import torch
from torch import Tensor

_INT32_MIN = -(1 << 31)
_LOW_BITS = (1 << 31) - 1


def pack_sort_keys(groups: Tensor, values: Tensor) -> Tensor:
    """Return int64 keys that order by ``groups``, then exactly by ``values``.

    Args:
        groups: int64 indices below 2 ** 31.
        values: float32 of any sign, broadcastable with ``groups``.
    """
    bits = values.view(torch.int32)
    # IEEE 754 stores sign and magnitude; this is the two's complement order.
    ordered_bits = torch.where(bits < 0, _INT32_MIN - bits, bits)
    return torch.add(ordered_bits, groups, alpha=1 << 32)


def pack_argmax_keys(values: Tensor, indices: Tensor) -> Tensor:
    """Pack float32 values >= 0 and indices into int64, for one-pass argmax.

    The largest key has the highest value and, among equals, the lowest index.
    Floats that are not negative order as their bits do.
    """
    return (values.view(torch.int32).long() << 31) + (_LOW_BITS - indices)


def unpack_argmax_keys(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Undo :func:`pack_argmax_keys`. A key of 0 has the value 0."""
    return (keys >> 31).int().view(torch.float32), ~keys & _LOW_BITS
