"""A worker's share of its machine: its cores, and one of the graphics cards."""

import hashlib
import os
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from dubito.models.device_choice import AUTO, PROCESSOR, choose_device, chosen_device

if TYPE_CHECKING:
    from dubito.models.device import Device

WORKERS_FOR_A_CARD = 4
"""Any more would run it out of memory, and so use the processor."""
_share: tuple[int, BaseFileLock, int] | None = None
"""This worker's number on its machine, the lock by which it holds that, and its threads."""


def take_share(machine_folder: Path, threads: int) -> None:
    """For as long as this process lives. The machine's other workers have the same folder."""
    global _share
    _share = _share or (*free_number(machine_folder), threads)


def free_number(machine_folder: Path) -> tuple[int, BaseFileLock]:
    """The lowest that no living worker has, among those that see the same cards."""
    cards = hashlib.sha256(os.environ.get("CUDA_VISIBLE_DEVICES", "").encode()).hexdigest()[:8]
    for number in count():
        lock = FileLock(machine_folder / f"dubito-{cards}-{number}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        return number, lock
    raise AssertionError


def device_choice(number: int, cards: int) -> str:
    """For the worker of this number, on a machine with so many NVIDIA cards."""
    if number >= WORKERS_FOR_A_CARD * max(1, cards):
        return PROCESSOR
    return f"cuda:{number % cards}" if cards else AUTO


def own_device() -> "Device":
    """As `best_device`, but on a worker it keeps to that worker's share."""
    import cv2
    import torch

    from dubito.models.device import best_device

    if _share is not None:
        number, _, threads = _share
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
        if chosen_device() in (AUTO, "cuda"):
            choose_device(device_choice(number, torch.cuda.device_count()))
    return best_device()
