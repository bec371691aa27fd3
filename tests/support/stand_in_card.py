"""A CUDA card that computes on the processor, and refuses what a real one refuses.

It shows that code keeps its tensors in the right places. It says nothing of CUDA's own kernels.
"""

from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from dubito.cluster.threads import ThreadBackend
from dubito.models import cuda_graph, device

HANDLE, HOST = torch.device("cuda", 0), torch.device("cpu")
_Generator, _autocast = torch.Generator, torch.autocast
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "new_tensor", "_foreach_copy_"}
_PLACE = {Tensor.device: HANDLE, Tensor.is_cpu: False, Tensor.is_cuda: True}
_INDEXING = {"__getitem__", "__setitem__"}
_TO_HOST = {"numpy", "__array__"}


class _CardGenerator(_Generator):
    device = HANDLE


class _AnyGenerator(type):
    def __call__(cls, device="cpu"):
        return _CardGenerator() if _is_cuda(device) else _Generator()

    def __instancecheck__(cls, instance):
        return isinstance(instance, _Generator)


def _tensors(values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(value)
    return found


def _is_cuda(place):
    return torch.device(place).type == "cuda"


class StandInCard(TorchFunctionMode):
    """`fault(name, result)` may change the result of any call on the card, or raise."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
        self.calls = set()
        self.is_capturing = False
        self._storages = WeakSet()

    def holds(self, tensor):
        return tensor.untyped_storage() in self._storages

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__" and func.__self__ is not Tensor.grad:
            tells_place = func.__self__ in _PLACE and self.holds(args[0])
            return _PLACE[func.__self__] if tells_place else func(*args)
        if name == "to" and args[1:] == (HOST,) and not args[0].ndim:
            return args[0]  # Torch's clipping asks its C++, which knows the true device.
        if name in ("to", "cpu") and isinstance(args[0], Tensor):
            return self._moved(args[0], args[1:] if name == "to" else (HOST,), kwargs)
        if name == "_parse_to":
            return func(*args, **kwargs)
        tensors = _tensors([*args, *kwargs.values()])
        on_card = any(map(self.holds, tensors))
        if on_card:
            self._check(name, tensors)
        if name in ("copy_", "__setitem__"):
            on_card = self.holds(args[0])
        if kwargs.get("device") is not None:
            on_card = _is_cuda(kwargs["device"])
            kwargs["device"] = HOST if on_card else kwargs["device"]
        if kwargs.get("generator") and _is_cuda(kwargs["generator"].device) != on_card:
            raise RuntimeError(f"{name}: the generator is on another device")
        result = func(*args, **kwargs)
        if on_card:
            self.calls.add(name)
            result = self.fault(name, result) if self.fault else result
            for tensor in _tensors([result]):
                self._keep(tensor)
        return result

    def _keep(self, tensor):
        self._storages.add(tensor.untyped_storage())

    def _check(self, name, tensors):
        if name in _TO_HOST:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        strays = [t for t in tensors if t.ndim and not self.holds(t)]
        if strays and self.is_capturing:
            raise RuntimeError(f"{name}: a capture cannot copy from the host")
        if name in _INDEXING and self.holds(tensors[0]):
            strays = [t for t in strays if t.is_floating_point() and name == "__getitem__"]
        if name == "__setitem__" and not any(map(self.holds, tensors[:-1])):
            return
        if strays and name not in _MAY_MIX:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

    def _moved(self, tensor, args, kwargs):
        kwargs.pop("copy", None)
        if args and isinstance(args[0], Tensor):
            args = HANDLE if self.holds(args[0]) else HOST, args[0].dtype
        place, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        to_card = self.holds(tensor) if place is None else _is_cuda(place)
        crosses = to_card != self.holds(tensor)
        if crosses and self.is_capturing:
            raise RuntimeError("A capture cannot copy to or from the host")
        layout = layout or torch.preserve_format
        result = tensor.to(None if to_card else place, dtype, copy=crosses, memory_format=layout)
        if to_card:
            self._keep(result)
        return result

    def capture(self, work, generator):
        self.is_capturing = True
        try:
            with Recording() as recording:
                work()
        finally:
            self.is_capturing = False
        return recording.replay


class Recording(TorchDispatchMode):
    """As a CUDA graph: the same kernels on the same memory, with none of the Python about them."""

    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*func.tags}
        if func is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if waits or func is torch.ops.aten.lift_fresh.default:
            raise RuntimeError(f"{func} is not permitted when a stream is capturing")
        result = func(*args, **(kwargs or {}))
        if not (func.is_view or torch.Tag.inplace_view in func.tags or "profiler" in func.name()):
            self.kernels.append(
                (func, *tree_map_only(Tensor, _alias, (args, kwargs or {}, result)))
            )
        return result

    @torch.no_grad()
    def replay(self):
        with torch._C.DisableTorchFunction():
            for func, args, kwargs, places in self.kernels:
                results = _tensors([func(*args, **kwargs)])
                for place, result in zip(_tensors([places]), results, strict=True):
                    if place.data_ptr() != result.data_ptr():
                        place.copy_(result)


def _alias(tensor):
    return tensor.data


def forget_trials():
    device._tried.cache_clear()
    device._warn_once.cache_clear()


def _on(card, function):
    def run(*arguments):
        with card:
            return function(*arguments)

    return run


@contextmanager
def stand_in_card(fault=None, capability=(6, 1), free_bytes=10**7, count=1):
    """For this thread and its workers. By default it has no 16 bits, and very little room."""
    card = StandInCard(fault)
    answers = {
        "is_available": True,
        "device_count": count,
        "get_device_name": "Stand-in",
        "get_device_capability": capability,
        "mem_get_info": (free_bytes, free_bytes),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "set_device": None,
        "empty_cache": None,
        "is_current_stream_capturing": False,
    }
    with ExitStack() as stack:
        replace = lambda *what: stack.enter_context(patch.object(*what))  # noqa: E731
        for name, answer in answers.items():
            replace(torch.cuda, name, partial(lambda answer, *_: answer, answer))
        replace(torch.backends.mps, "is_available", lambda: False)
        replace(torch, "Generator", _AnyGenerator("Generator", (), {}))
        replace(torch, "autocast", lambda _, *args, **kwargs: _autocast("cpu", *args, **kwargs))
        replace(cuda_graph, "capture", card.capture)
        replace(ThreadBackend, "_run", _on(card, ThreadBackend._run))
        stack.enter_context(patch.dict("os.environ", DUBITO_DEVICE="auto"))
        stack.callback(forget_trials)
        forget_trials()
        yield stack.enter_context(card)
