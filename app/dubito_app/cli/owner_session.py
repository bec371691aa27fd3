"""How an owner's command reaches a study: in its folder, or through its server."""

import os
from pathlib import Path

from dubito.errors import DubitoError, StudyInUseError
from dubito.service.session import Session
from dubito.service.team.people import sharing_of
from dubito.team.direct_session import DirectSession
from dubito.team.invitation import MAX_LETTERS, Invitation
from dubito.team.tls import own_fingerprint

VARIABLE = "DUBITO_INVITATION"


def owner_session(study: Path, changes: bool) -> Session:
    """`study` is a study's folder, or a file that holds an owner's invitation."""
    if str(study).lower().startswith("dubito:"):
        raise DubitoError(
            "Other users of a computer can see a command’s words. Save the invitation in a file, "
            "and give that file instead."
        )
    if study.is_file():
        return DirectSession(_invitation_in(study))
    given = os.environ.get(VARIABLE)
    try:
        return Session.open(study, writable=changes or bool(given))
    except StudyInUseError as error:
        with Session.open(study, writable=False) as session:
            if not sharing_of(session).is_on:
                raise
        if not given:
            raise StudyInUseError(
                "This study is in use, and was last shared. To work through its server, give a "
                f"file that holds an owner’s invitation in place of the folder, or set {VARIABLE} "
                "to that invitation."
            ) from error
    if (invitation := Invitation.read(given)).fingerprint != own_fingerprint(study):
        raise DubitoError(f"The invitation in {VARIABLE} is for another study.")
    return DirectSession(invitation)


def _invitation_in(path: Path) -> Invitation:
    try:
        with path.open("rb") as file:
            content = file.read(4 * MAX_LETTERS)
    except OSError as error:
        raise DubitoError(f"“{path}” cannot be read: {error.strerror}.") from error
    # An invitation is ASCII, and Windows PowerShell writes files in UTF-16.
    return Invitation.read(content.replace(b"\0", b"").decode(errors="ignore"))
