"""Where the networks run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch.nn import functional

from dubito.errors import DubitoError
from dubito.models import device_lock
from dubito.models.device_choice import AUTO, PROCESSOR, chosen_device

_MAX_LOADERS = 6
_SELF_TEST_TOLERANCE = 0.05
"""Wide enough for 16 bits. It is there to catch a card that answers with zeros or noise."""


@dataclass(frozen=True)
class Device:
    handle: torch.device
    name: str
    free_bytes: int | None = None
    """Of a graphics card's memory."""
    half: torch.dtype | None = None
    """The 16-bit type in which a trunk runs faster here, if there is one."""
    loaders: int = 0
    """Threads that make training batches ahead of need."""

    @property
    def is_gpu(self) -> bool:
        return self.free_bytes is not None


@dataclass(frozen=True)
class GpuInfo:
    """A graphics card that torch sees, and what came of trying it."""

    key: str
    """As torch names it: `cuda:0` or `mps`."""
    name: str
    problem: str | None = None
    free_bytes: int = 0
    half: torch.dtype | None = None


CPU = Device(torch.device("cpu"), "Processor")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cuda_version() -> str | None:
    """That this torch is built for."""
    return torch.version.cuda


def best_device(spare_cores: int = 0) -> Device:
    """The first working card that the user's choice allows, else the processor less `spare_cores`.

    Call it on the thread that will run the networks: torch keeps these settings by thread.
    """
    torch.set_flush_denormal(True)
    device = device_for(chosen_device(), spare_cores)
    if device.handle.type == "cuda":
        torch.cuda.set_device(device.handle)
    return device


def device_for(choice: str, spare_cores: int = 0) -> Device:
    """As `best_device`, but it leaves the arithmetic and the default card of its caller alone."""
    cores = max(1, min(torch.get_num_threads(), usable_cores() - spare_cores))
    torch.set_num_threads(cores)
    card = next((card for card in tried_cards(choice) if card.problem is None), None)
    if card is None:
        return Device(CPU.handle, f"Processor, {cores} {'core' if cores == 1 else 'cores'}")
    handle = torch.device(card.key)
    return Device(handle, card.name, card.free_bytes, card.half, min(cores, _MAX_LOADERS))


def require_working(choice: str) -> None:
    """A card that was asked for by name must not give way to the processor in silence."""
    if choice in (AUTO, PROCESSOR):
        return
    cards = list(tried_cards(choice))
    if not cards:
        raise DubitoError(f"This computer has no device “{choice}”. “dubito doctor” says why.")
    if all(card.problem for card in cards):
        raise DubitoError(f"The device “{choice}” does not work here ({cards[0].problem}).")


def tried_cards(choice: str = AUTO) -> Iterator[GpuInfo]:
    """The cards that a choice allows, each tried only when it is asked for."""
    if choice == PROCESSOR:
        return
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    keys = [f"cuda:{number}" for number in range(count)]
    if torch.backends.mps.is_available():
        keys.append("mps")
    for key in keys:
        if choice in (AUTO, key, key.partition(":")[0]):
            yield _tried(key)


def _tried(key: str) -> GpuInfo:
    """Torch also lists cards that are older than its kernels, or that another program fills."""
    handle, name = torch.device(key), "Graphics card"
    device_lock.take_turns_on(handle)
    try:
        if handle.type == "mps":
            name = "Graphics card (Apple)"
            _require_right_answers(handle, torch.float32)
            return GpuInfo(key, name, free_bytes=torch.mps.recommended_max_memory() // 2)
        name = f"Graphics card ({torch.cuda.get_device_name(handle)})"
        _require_right_answers(handle, torch.float32)
        # bfloat16 needs no loss scaling, which makes each step wait for the card.
        major = torch.cuda.get_device_capability(handle)[0]
        half = torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else None
        if half is not None:
            _require_right_answers(handle, half)
        return GpuInfo(key, name, free_bytes=torch.cuda.mem_get_info(handle)[0], half=half)
    except Exception as error:  # Each driver and library fails in its own way.
        return GpuInfo(key, name, problem=str(error).strip().partition("\n")[0] or repr(error))


def _require_right_answers(handle: torch.device, dtype: torch.dtype) -> None:
    found, expected = _small_step(handle, dtype), _small_step(CPU.handle, torch.float32)
    if not torch.allclose(found, expected, rtol=_SELF_TEST_TOLERANCE):
        raise ArithmeticError("Its answers differ from the processor’s")


@torch.inference_mode(False)
@torch.enable_grad()
def _small_step(handle: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """A gradient through a convolution and a matrix product, which use separate libraries."""
    pixels = torch.linspace(0.1, 1, 3 * 8 * 8).reshape(1, 3, 8, 8).to(handle, dtype)
    weights = torch.full((4, 3, 3, 3), 0.1).to(handle, dtype).requires_grad_()
    features = functional.conv2d(pixels, weights).relu().reshape(4, -1)
    return torch.autograd.grad((features @ features.T).mean(), weights)[0].float().cpu()
