"""Work that a CUDA card repeats from a recording, with no Python between its kernels."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor

from dubito.models import device_lock

EAGER_RUNS = 3
"""Before a capture. They create the tensors that the work keeps, and load its kernels."""
_TOLERANCE = 0.5
"""Of the change to any one tensor. A card sums in no fixed order, and some sums nearly cancel."""

_log = logging.getLogger(__name__)

Work = Callable[[torch.Generator], None]


class GraphRunner:
    """Runs some work eagerly, and as a CUDA graph once a replay has given the same result.

    The work must not wait for the device, must take all that varies from tensors that stay in
    place, and must draw its random numbers from the generator that it is given.
    """

    def __init__(self, handle: torch.device, seed: int) -> None:
        self._generator = torch.Generator(handle).manual_seed(seed)
        self._may_capture = handle.type == "cuda"
        self._replay: Callable[[], None] | None = None
        self._runs = 0

    @property
    def is_replaying(self) -> bool:
        return self._replay is not None

    def forget(self) -> None:
        """Call it before the work changes, or any tensor that it uses is replaced."""
        self._replay, self._runs = None, 0

    def run(self, work: Work, written: Callable[[], list[Tensor]]) -> None:
        """`written` lists the tensors that the work changes."""
        self._runs += 1
        if self._replay is not None:
            self._replay()
        elif self._may_capture and self._runs > EAGER_RUNS:
            self._run_both_ways(work, written())
        else:
            work(self._generator)

    def _run_both_ways(self, work: Work, written: list[Tensor]) -> None:
        """Whatever becomes of the graph, the eager result stands."""
        before, random_state = [t.clone() for t in written], self._generator.get_state()
        work(self._generator)
        expected = [t.clone() for t in written]
        try:
            # A capture that fails may leave its generator unusable.
            generator = torch.Generator(self._generator.device)
            replay = capture(partial(work, generator), generator)
            generator.set_state(random_state)
            torch._foreach_copy_(written, before)
            replay()
            _require_same_change(before, expected, written)
            self._replay, self._generator = replay, generator
        except Exception as error:  # Out of memory too, since a graph keeps memory of its own.
            self._may_capture = False
            _log.warning("Training goes on without a CUDA graph", exc_info=error)
        torch._foreach_copy_(written, expected)


def capture(work: Callable[[], None], generator: torch.Generator) -> Callable[[], None]:
    """Runs the work once, records it, and returns what replays it."""
    own, usual = _capture_stream(generator.device), torch.cuda.current_stream(generator.device)
    graph = torch.cuda.CUDAGraph()
    # The lock keeps out a second capture and `empty_cache`. Other threads may go on predicting.
    # `torch.cuda.graph` would leave this thread on its stream if the capture failed.
    with device_lock.LOCK, torch.cuda.stream(own):
        graph.register_generator_state(generator)
        own.wait_stream(usual)
        try:
            work()  # cuBLAS sets up a workspace for each stream, which must outlive the graph.
        finally:
            own.synchronize()
        with torch.cuda.graph(graph, stream=own, capture_error_mode="thread_local"):
            work()
    usual.wait_stream(own)
    return graph.replay


@cache
def _capture_stream(handle: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(handle)


def _require_same_change(
    before: Sequence[Tensor], expected: Sequence[Tensor], found: Sequence[Tensor]
) -> None:
    agreed = [
        (ours - theirs).float().norm() <= _TOLERANCE * (theirs - start).float().norm()
        for start, theirs, ours in zip(before, expected, found, strict=True)
    ]
    if not torch.stack(agreed).all():
        raise ArithmeticError("A replay differs from the eager run.")
