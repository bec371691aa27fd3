"""Where the networks run."""

import os
from dataclasses import dataclass

import torch

_MOST_LOADERS = 6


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


CPU = Device(torch.device("cpu"), "Processor")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cuda_version() -> str | None:
    """That this torch is built for."""
    return torch.version.cuda


def best_device(spare_cores: int = 0) -> Device:
    """The GPU if there is one, else the processor less `spare_cores`.

    Call it on the thread that will run the networks: torch keeps these settings by thread.
    """
    cores = max(1, min(torch.get_num_threads(), usable_cores() - spare_cores))
    torch.set_num_threads(cores)
    torch.set_flush_denormal(True)
    loaders = min(cores, _MOST_LOADERS)
    if torch.cuda.is_available():
        name = f"Graphics card ({torch.cuda.get_device_name()})"
        # bfloat16 needs no loss scaling, which makes each step wait for the card.
        major = torch.cuda.get_device_capability()[0]
        half = torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else None
        return Device(torch.device("cuda"), name, torch.cuda.mem_get_info()[0], half, loaders)
    if torch.backends.mps.is_available():
        free = torch.mps.recommended_max_memory() // 2
        return Device(torch.device("mps"), "Graphics card (Apple)", free, None, loaders)
    return Device(CPU.handle, f"Processor, {cores} core{'s' * (cores > 1)}")
