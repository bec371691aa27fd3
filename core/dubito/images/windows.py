"""Mappings from grey values to brightness, as DICOM defines them (PS3.3, C.11.2)."""

from dataclasses import dataclass, field

import numpy as np
import scipy


@dataclass(frozen=True)
class Window:
    """Black at `low` and white at `high`."""

    low: float
    high: float
    sigmoid: bool = False
    white_early: bool = False
    """DICOM's usual window reaches white one whole value before `high`."""
    table: tuple[float, ...] = field(default=(), repr=False, hash=False)
    """Brightness at even steps from `low` to `high`, in place of a straight line."""

    @classmethod
    def around(cls, level: float, width: float, sigmoid: bool = False) -> "Window":
        return cls(level - width / 2, level + width / 2, sigmoid)

    @property
    def level(self) -> float:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return self.high - self.low

    def brightness(self, values: np.ndarray) -> np.ndarray:
        """In 0..1."""
        share = (values.astype(np.float32) - self.low) / np.float32(
            self.width - self.white_early or 1e-6
        )
        if self.sigmoid:
            return scipy.special.expit(4 * share - 2)
        if self.table:
            return np.interp(share, np.linspace(0, 1, len(self.table)), self.table)
        return share.clip(0, 1)


CT_PRESETS = {
    "Soft tissue": Window.around(40, 400),
    "Lung": Window.around(-600, 1500),
    "Bone": Window.around(400, 1800),
    "Brain": Window.around(40, 80),
    "Liver": Window.around(60, 150),
}
