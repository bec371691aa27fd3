"""One thread at a time on Apple graphics, where two at once end the process."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

LOCK = threading.RLock()
"""Hold it around `torch.mps` functions, which a torch function mode does not see."""
_NOT_THREAD_SAFE = {"mps"}
_thread = threading.local()


class _Locked(TorchFunctionMode):
    """Locks each call rather than each job, so that a click never waits for a round to end."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        with LOCK:
            return func(*args, **(kwargs or {}))


def take_turns_on(handle: torch.device) -> None:
    """If the device needs it, every later torch call of this thread holds `LOCK`."""
    if handle.type in _NOT_THREAD_SAFE and not getattr(_thread, "takes_turns", False):
        _Locked().__enter__()
        _thread.takes_turns = True
