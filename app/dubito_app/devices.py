"""The choice of a processor or graphics card, which the window and the commands share."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from dubito.errors import DubitoError
from dubito.models.device_choice import AUTO, PROCESSOR, VARIABLE, checked_choice, choose_device
from dubito.saving import replacing
from dubito_app import user_folders

ALWAYS_THERE = {AUTO: "Automatic: a graphics card if one works", PROCESSOR: "Processor"}


def use_for_this_run(asked: str | None) -> None:
    """What was asked for on the command line, else in the environment, else the remembered one."""
    if (to_stderr := logging.lastResort) is not None:  # For the news that a card failed its trial.
        logging.getLogger("dubito.models.device").addHandler(to_stderr)
    if asked:
        choose_device(working(asked))
    elif os.environ.get(VARIABLE):
        checked_choice(os.environ[VARIABLE])
    else:
        with suppress(OSError, UnicodeDecodeError, DubitoError):
            choose_device(_path().read_text("utf-8"))


def remember(choice: str) -> None:
    try:
        with replacing(_path()) as unfinished:
            unfinished.write_text(choice, "utf-8")
    except OSError as error:
        raise DubitoError(f"The choice could not be saved: {error.strerror}.") from error
    choose_device(choice)


def working(asked: str) -> str:
    """The choice in its usual spelling. A card is tried first, which imports torch."""
    if (choice := checked_choice(asked)) in ALWAYS_THERE:
        return choice
    from dubito.models.device import require_working

    require_working(choice)
    return choice


def offered() -> dict[str, str]:
    """The choices that work here, with their titles. This imports torch and tries each card."""
    from dubito.models.device import tried_cards

    return ALWAYS_THERE | {card.key: card.name for card in tried_cards() if card.problem is None}


def cautions() -> list[str]:
    """Of the cards that failed a trial. This too imports torch and tries each card."""
    from dubito.models.device import tried_cards

    return [card.caution for card in tried_cards() if card.caution]


def _path() -> Path:
    return user_folders.home() / "device.txt"
