"""Commands about the image files themselves. Each imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError, UnreadableFileError
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, Paths, StudyFolder

if TYPE_CHECKING:
    from dubito.study.records import StoredImage
    from dubito.study.study import Study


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
    from dubito.study.study import Study

    with Study(study) as opened, console.progress_bar("Looking") as progress:
        found = opened.links.relink(paths or [], progress)
        refused = opened.links.accept_changes() if accept_changes else []
        problems = {p.path: p for p in (*opened.links.broken().problems(), *refused)}
    console.say(f"Found {messages.counted(found, 'image')} again.")
    console.list_problems(list(problems.values()))
    if problems:
        raise DubitoError(f"Still missing or changed: {len(problems):,}.")


def scale(
    study: StudyFolder,
    mpp: Annotated[float, typer.Argument(metavar="MPP", help="Micrometres per pixel.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Default: all that have no scale."),
    ] = None,
) -> None:
    """Give images of the study their pixel size."""
    from dubito.learning.query_selection.queries import choose_queries
    from dubito.study.study import Study

    with Study(study) as opened, console.progress_bar("Setting the scale") as progress:
        images = (
            _named(opened, paths)
            if paths
            else [i for i in opened.catalogue.images() if not i.mpp_x]
        )
        problems = opened.tiler.set_scale(images, mpp, progress)
        choose_queries(opened)
    console.list_problems(problems)
    console.say(f"Set the scale of {messages.counted(len(images) - len(problems), 'image')}.")


def remove(study: StudyFolder, paths: Paths) -> None:
    """Take images that have no labels out of the study. The files stay."""
    from dubito.learning.query_selection.queries import choose_queries
    from dubito.study.study import Study

    with Study(study) as opened:
        images = _named(opened, paths)
        problems = opened.links.remove(images)
        choose_queries(opened)
    console.list_problems(problems)
    if len(problems) == len(images):
        raise DubitoError("No image was removed.")
    console.say(f"Removed {messages.counted(len(images) - len(problems), 'image')}.")


def _named(study: "Study", paths: list[Path]) -> list["StoredImage"]:
    named = {path.resolve() for path in paths}
    images = [i for i in study.catalogue.images() if named & {i.path, *i.path.parents}]
    if not images:
        raise DubitoError("No image of the study is there.")
    return images
