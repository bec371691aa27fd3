"""Where Dubito keeps what belongs to no study."""

import getpass
import logging
import os
from logging.handlers import RotatingFileHandler
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder of the demo, the preferences and the log. `DUBITO_HOME` overrides it."""
    folder = Path(os.environ.get("DUBITO_HOME") or platformdirs.user_data_path("Dubito", False))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def demo_folder() -> Path:
    return home() / "Demo"


def log_path() -> Path:
    return home() / "dubito.log"


def start_log() -> None:
    handler = RotatingFileHandler(
        log_path(), maxBytes=10**6, backupCount=1, encoding="utf-8", delay=True
    )
    logging.basicConfig(
        handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s"
    )


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unnamed"
