"""Where the networks run."""

import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import torch

from dubito.errors import DubitoError
from dubito.models import device_lock
from dubito.models.device_choice import AUTO, PROCESSOR, chosen_device
from dubito.models.hardware import CPU as CPU
from dubito.models.hardware import Device as Device

_ONE_TRIAL_AT_A_TIME = threading.Lock()

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GpuInfo:
    """A graphics card that torch sees, and what came of trying it."""

    key: str
    """As torch names it: `cuda:0` or `mps`."""
    name: str
    problem: str | None = None
    half: torch.dtype | None = None
    half_problem: str | None = None
    """Why a card that should work in 16 bits is used in 32."""

    @property
    def caution(self) -> str | None:
        """What its user should be told, if anything."""
        if self.problem:
            return f"{self.name} failed a trial ({self.problem}), and is not used."
        if self.half_problem:
            return f"{self.name} failed a trial in 16 bits ({self.half_problem}), and works in 32."
        return None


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
    name = f"Processor, {cores} {'core' if cores == 1 else 'cores'}"
    passed_over = False
    for card in tried_cards(choice):
        if card.caution:
            _warn_once(card.caution)
        if card.problem is None:
            handle = torch.device(card.key)
            return Device(handle, card.name, _free_bytes(handle), card.half)
        passed_over = True
    return replace(CPU, name=f"{name} (the graphics card failed a trial)" if passed_over else name)


def require_working(choice: str) -> None:
    """A card that was asked for by name must not give way to the processor in silence."""
    if choice in (AUTO, PROCESSOR):
        return
    problems = []
    for card in tried_cards(choice):
        if card.problem is None:
            return
        problems.append(card.problem)
    if not problems:
        raise DubitoError(f"This computer has no device “{choice}”. “dubito doctor” says why.")
    raise DubitoError(f"The device “{choice}” does not work here ({problems[0]}).")


def tried_cards(choice: str = AUTO) -> Iterator[GpuInfo]:
    """The cards that a choice allows. A process tries each once, when it is first asked for."""
    if choice == PROCESSOR:
        return
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    keys = [f"cuda:{number}" for number in range(count)]
    if torch.backends.mps.is_available():
        keys.append("mps")
    for key in keys:
        if choice in (AUTO, key, key.partition(":")[0]):
            device_lock.take_turns_on(torch.device(key))
            with _ONE_TRIAL_AT_A_TIME:
                card = _tried(key)
            yield card


@cache
def _tried(key: str) -> GpuInfo:
    """Torch also lists cards that are older than its kernels, or that another program fills."""
    from dubito.models.device_trial import require_right_answers

    handle, name, half, half_problem = torch.device(key), "Graphics card (Apple)", None, None
    try:
        if handle.type == "cuda":
            name = "Graphics card"  # Until the driver has answered.
            name = f"Graphics card ({torch.cuda.get_device_name(handle)})"
            major = torch.cuda.get_device_capability(handle)[0]
            half = torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else None
        card = Device(handle, name, _free_bytes(handle))
        if half is not None:
            try:
                require_right_answers(replace(card, half=half))
            except Exception as error:
                half, half_problem = None, _first_line(error)
        # This comes last, since some faults leave a card unusable until the process ends.
        require_right_answers(card)
    except Exception as error:  # Each driver and library fails in its own way.
        return GpuInfo(key, name, _first_line(error))
    return GpuInfo(key, name, half=half, half_problem=half_problem)


def _free_bytes(handle: torch.device) -> int:
    """What torch holds in reserve is free for this process."""
    if handle.type == "mps":
        return torch.mps.recommended_max_memory() // 2
    spare = torch.cuda.memory_reserved(handle) - torch.cuda.memory_allocated(handle)
    return torch.cuda.mem_get_info(handle)[0] + spare


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or repr(error)


@cache
def _warn_once(caution: str) -> None:
    _log.warning(caution)
