"""What a laptop keeps of a study that it has joined: its name, the invitation and the journal."""

import hashlib
import json
import shutil
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dubito.errors import DubitoError, StorageError
from dubito.saving import replacing_privately
from dubito.service.news import LinkState
from dubito.team.invitation import Invitation
from dubito.team.journal import Journal

if TYPE_CHECKING:
    from dubito.service.team.greeting import Greeting

JOURNAL_FILE, _RECORD = "journal.sqlite", "joined.json"


class JoinedStudy(NamedTuple):
    name: str
    member: str
    invitation: Invitation


def remember_joining(home: Path, invitation: Invitation, greeting: "Greeting") -> Path:
    """Returns its folder, which a new invitation for the same member leaves the same."""
    key = hashlib.sha256(f"{greeting.study_id} {greeting.member.name}".encode()).hexdigest()[:24]
    record = {"name": greeting.name, "member": greeting.member.name, "invitation": invitation.text}
    try:
        replacing_privately(home / key / _RECORD, json.dumps(record).encode())
    except OSError as error:
        raise StorageError(f"This computer cannot keep your work: {error.strerror}.") from error
    return home / key


def joined_study(folder: Path) -> JoinedStudy | None:
    """None if it is no such folder."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        return JoinedStudy(record["name"], record["member"], Invitation.read(record["invitation"]))
    except (OSError, ValueError, KeyError, TypeError, DubitoError):
        return None


def unsent_in(folder: Path) -> LinkState:
    """Of a study that no window has open."""
    with closing(Journal(folder / JOURNAL_FILE)) as journal:
        waiting = journal.waiting
    answers = sum(entry.is_answer for entry in waiting)
    gestures = len(waiting) - answers
    return LinkState(is_online=False, ending="", hold_up="", answers=answers, gestures=gestures)


def forget_joining(folder: Path) -> None:
    """Its invitation and its journal are deleted, with any work that was not sent."""
    try:
        shutil.rmtree(folder)
    except OSError as error:
        raise StorageError(f"The invitation cannot be deleted: {error.strerror}.") from error
