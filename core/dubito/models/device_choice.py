"""Which device the user wants the networks on."""

import os
import re

from dubito.errors import DubitoError

VARIABLE = "DUBITO_DEVICE"
"""The choice is kept in the environment, so that worker processes share it."""
AUTO, PROCESSOR = "auto", "cpu"
_CHOICE = re.compile(rf"{AUTO}|{PROCESSOR}|mps|cuda(:\d+)?")


def checked_choice(text: str) -> str:
    if not _CHOICE.fullmatch(choice := text.strip().lower()):
        raise DubitoError(
            f"“{text}” is no device. Choose {AUTO}, {PROCESSOR}, cuda, cuda:NUMBER or mps."
        )
    return choice


def chosen_device() -> str:
    return checked_choice(os.environ.get(VARIABLE) or AUTO)


def choose_device(choice: str) -> None:
    """For the work that this process starts from now on."""
    os.environ[VARIABLE] = checked_choice(choice)
