"""Where Dubito keeps what belongs to no study."""

import getpass
import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder of the demos, the preferences and the log. `DUBITO_HOME` overrides it."""
    folder = Path(os.environ.get("DUBITO_HOME") or platformdirs.user_data_path("Dubito", False))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def demos() -> Path:
    return home() / "Demos"


def joined() -> Path:
    """It has a folder for each team's study that this computer has joined."""
    return home().resolve() / "Joined"


def studies() -> Path:
    """Where new ones go, unless the user says otherwise."""
    return platformdirs.user_documents_path() / "Dubito"


def log_path() -> Path:
    return home() / "dubito.log"


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unnamed"
