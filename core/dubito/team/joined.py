"""What a laptop keeps of a study that it has joined: its name, the invitation and the journal."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dubito.errors import DubitoError, StorageError
from dubito.saving import replacing_privately
from dubito.team.invitation import Invitation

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
