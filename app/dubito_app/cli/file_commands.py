"""Commands about the image files themselves. Each imports only what it needs."""

from pathlib import Path
from typing import Annotated

import typer

from dubito.errors import DubitoError, UnreadableFileError
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, Paths, StudyFolder


def inspect(file: Annotated[Path, typer.Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """Say what an image or an annotation file holds."""
    from dubito.exchange.inspection import inspect_file

    try:
        facts = inspect_file(file)
    except UnreadableFileError as error:
        raise DubitoError(f"{file}: {error}") from error
    if as_json:
        console.print_json(facts)
    else:
        console.say(messages.facts(facts))


def relink(
    study: StudyFolder,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Where to look.")
    ] = None,
    accept_changes: Annotated[
        bool, typer.Option("--accept-changes", help="Take changed images as they are now.")
    ] = False,
) -> None:
    """Find images that have moved, and list those that are missing or have changed."""
    from dubito.service import images
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Looking") as progress:
        found = images.relink(
            session, paths or [], accept_changes=accept_changes, progress=progress
        )
    console.say(f"Found {messages.counted(found.count, 'image')} again.")
    console.list_problems(found.problems)
    if found.problems:
        raise DubitoError(f"Still missing or changed: {len(found.problems):,}.")


def scale(
    study: StudyFolder,
    mpp: Annotated[float, typer.Argument(metavar="MPP", help="Micrometres per pixel.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Default: all that have no scale."),
    ] = None,
) -> None:
    """Give images of the study their pixel size."""
    from dubito.service import images
    from dubito.service.session import Session

    with Session.open(study) as session, console.progress_bar("Setting the scale") as progress:
        named = images.images_at(session, paths) if paths else []
        scaled = images.set_scale(session, named, mpp, with_unscaled=not paths, progress=progress)
    console.list_problems(scaled.problems)
    console.say(messages.scale_set(scaled))


def remove(
    study: StudyFolder,
    paths: Paths,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first in a terminal.")] = False,
) -> None:
    """Take images that have no labels out of the study. The files stay."""
    from dubito.service import images
    from dubito.service.session import Session

    with Session.open(study) as session:
        chosen = images.images_at(session, paths)
        if (
            not yes
            and console.is_attended()
            and (cost := images.removal_cost(session, chosen)).images
        ):
            console.warn(messages.on_removal(cost))
            if not console.agrees(f"Remove {messages.counted(cost.images, 'image')}?"):
                raise DubitoError("No image was removed.")
        removed = images.remove_images(session, chosen)
    console.list_problems(removed.problems)
    if not removed.count:
        raise DubitoError("No image was removed.")
    console.say(f"Removed {messages.counted(removed.count, 'image')}.")
