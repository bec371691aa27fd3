"""Where the networks run."""

import os
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Device:
    handle: torch.device
    name: str

    @property
    def is_gpu(self) -> bool:
        return self.handle.type != "cpu"


def best_device(spare_cores: int = 0) -> Device:
    """The GPU if there is one, else the processor less `spare_cores`.

    Call it on the thread that will run the networks: torch keeps these settings by thread.
    """
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = max(1, min(torch.get_num_threads(), (usable or 1) - spare_cores))
    torch.set_num_threads(cores)
    torch.set_flush_denormal(True)
    if torch.cuda.is_available():
        return Device(torch.device("cuda"), f"Graphics card ({torch.cuda.get_device_name()})")
    if torch.backends.mps.is_available():
        return Device(torch.device("mps"), "Graphics card (Apple)")
    return Device(torch.device("cpu"), f"Processor, {cores} core{'s' * (cores > 1)}")
