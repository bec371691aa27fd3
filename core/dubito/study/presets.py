"""Ready settings for the common kinds of study."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from dubito.errors import DubitoError
from dubito.text import folded


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    classes: list[str]
    """Suggested for its first task, and not required."""
    tasks: list[str] = field(default_factory=lambda: ["segment"])
    tiles: int | None = None
    staining: bool = False
    working_mpp: float | None = None
    starter: bool = False
    preparation: dict[str, Any] = field(default_factory=dict)


@cache
def presets() -> dict[str, Preset]:
    tables = tomllib.loads((files("dubito_resources") / "presets.toml").read_text("utf-8"))
    return {name: Preset(name, **table) for name, table in tables.items()}


def preset_named(name: str) -> Preset:
    if (found := presets().get(folded(name))) is None:
        raise DubitoError(f"There is no preset “{name}”. There are: {', '.join(presets())}.")
    return found
