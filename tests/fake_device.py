"""Simulates an accelerator's placement rules on CPU tensors.

PyTorch's fake and meta tensors hold no data, so they cannot pass through label
assignment or NMS. Here tensors keep their data and only report another device.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

FAKE_DEVICE = torch.device('cuda', 0)
_TRANSFERS = {'to', 'cpu', 'cuda', 'type_as'}
_ACCEPT_HOST_ARGUMENTS = {'__getitem__', 'copy_', 'new_tensor', 'expand_as'}
_PROPERTIES = {
    torch.Tensor.device: FAKE_DEVICE,
    torch.Tensor.is_cuda: True,
    torch.Tensor.is_cpu: False,
}


def is_on_device(tensor):
    return getattr(tensor, '_on_fake_device', False)


def move_to_fake_device(module):
    """Move what ``Module.to`` would: parameters and buffers only."""
    for tensor in (*module.parameters(), *module.buffers()):
        tensor._on_fake_device = True


def _find_tensors(value):
    return [x for x in tree_flatten(value)[0] if isinstance(x, torch.Tensor)]


def _parse_device(value):
    """Return the device type that an argument names, if any."""
    if isinstance(value, torch.device):
        return value.type
    if isinstance(value, str) and value.startswith(('cpu', 'cuda')):
        return value.partition(':')[0]
    return None


class FakeDeviceMode(TorchFunctionMode):
    """Raises on mixed devices, on NumPy views and, like MPS, on float64."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if func is torch.device:
            return func(*args, **kwargs)
        tensors = _find_tensors((args, kwargs))
        on_device = any(map(is_on_device, tensors))
        if name == '__get__' and on_device and func.__self__ in _PROPERTIES:
            return _PROPERTIES[func.__self__]
        if name in ('numpy', '__array__') and on_device:
            assert kwargs.get('force'), 'numpy() of a device tensor'
        if name in _TRANSFERS:
            return self._transfer(func, args, kwargs)
        self._check_arguments(name, args, tensors)
        if requested := _parse_device(kwargs.get('device')):
            kwargs = dict(kwargs, device='cpu')
            on_device = requested == 'cuda'
        result = func(*args, **kwargs)
        if name == 'copy_':
            return result
        return self._place(result, on_device, name)

    def _check_arguments(self, name, args, tensors):
        if name == '__setitem__':
            tensors = _find_tensors((args[0], args[2]))
        if name == '__getitem__' and not is_on_device(args[0]):
            assert not any(map(is_on_device, tensors)), 'device index on host'
        if name not in _ACCEPT_HOST_ARGUMENTS and any(
            map(is_on_device, tensors)
        ):
            # CUDA kernels accept a zero-dimensional host tensor as a scalar.
            assert all(is_on_device(t) or not t.dim() for t in tensors), (
                f'{name} mixes host and device tensors'
            )

    def _transfer(self, func, args, kwargs):
        source, *others = *args, *kwargs.values()
        on_device = {'cpu': False, 'cuda': True}.get(
            func.__name__, is_on_device(source)
        )
        dtype = source.dtype
        for other in others:
            if isinstance(other, torch.Tensor):
                on_device, dtype = is_on_device(other), other.dtype
            elif isinstance(other, torch.dtype):
                dtype = other
            elif requested := _parse_device(other):
                on_device = requested == 'cuda'
        copy = on_device != is_on_device(source)
        return self._place(source.to(dtype, copy=copy), on_device, 'to')

    def _place(self, result, on_device, name):
        for tensor in _find_tensors(result) if on_device else ():
            assert tensor.dtype != torch.float64, f'{name} returns float64'
            tensor._on_fake_device = True
        return result
