"""What is known of the processor or graphics card that a network runs on."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Device:
    handle: torch.device
    name: str
    free_bytes: int | None = None
    """Of a graphics card's memory."""
    half: torch.dtype | None = None
    """The 16-bit type in which a trunk runs faster here, if there is one."""

    @property
    def is_gpu(self) -> bool:
        return self.free_bytes is not None


CPU = Device(torch.device("cpu"), "Processor")
