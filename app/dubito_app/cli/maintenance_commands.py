"""Commands that look after a study or the computer. Each imports only what it needs."""

from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, OutFolder, StudyFolder


def doctor(as_json: AsJson = False) -> None:
    """Check the device, the display, the codecs and the models."""
    from dubito_app.doctor import examine

    found = examine()
    if as_json:
        console.print_json([asdict(check) for check in found])
    for check in () if as_json else found:
        head = f"{check.state:<9}{check.name:<15}"
        console.say(fill(check.detail, 100, initial_indent=head, subsequent_indent=" " * 24))
    if any(check.state == "missing" for check in found):
        raise typer.Exit(1)


def pack(
    study: StudyFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="It is given the suffix .dubito.")],
    include_burned_in: Annotated[
        bool,
        typer.Option(
            "--include-burned-in",
            help="You have looked at the images that may have text in their pixels, and they name "
            "nobody.",
        ),
    ] = False,
) -> None:
    """Put a study and its images into one file that names nobody."""
    from dubito.service.exchange import exports
    from dubito.service.session import Session

    with (
        Session.open(study, writable=False) as session,
        console.progress_bar("Packing") as progress,
    ):
        report = exports.pack(session, out, include_burned_in=include_burned_in, progress=progress)
    console.list_problems(report.problems)
    console.say(messages.packed(report))
    if report.left_out:
        console.say(
            f"Left out {messages.counted(len(report.left_out), 'image')} that may have a name "
            "burned into the pixels. Look at each. If none names anybody, pack again with "
            "--include-burned-in."
        )


def unpack(file: Annotated[Path, typer.Argument(metavar="FILE")], out: OutFolder) -> None:
    """Make a study of a packed one."""
    from dubito.service.folders import unpack_study

    with console.progress_bar("Unpacking") as progress:
        console.say(f"The study is in “{unpack_study(file, out.resolve(), progress)}”.")


def restore(
    study: StudyFolder,
    number: Annotated[
        int | None, typer.Argument(metavar="[NUMBER]", help="Without it, they are only listed.")
    ] = None,
) -> None:
    """List a study's backups, or go back to one."""
    from dubito.service import folders

    if not (found := folders.backups_in(study)):
        raise DubitoError(f"There is no backup in “{study}”.")
    if number is None:
        for place, backup in enumerate(found, 1):
            console.say(f"{place:>3}  {messages.backup(backup)}")
    elif 1 <= number <= len(found):
        folders.restore(study, found[number - 1])
        console.say(
            f"Restored the backup of {messages.backup(found[number - 1])}. {messages.UNDO_RESTORE}"
        )
    else:
        raise DubitoError(f"The backups are numbered 1 to {len(found)}.")
