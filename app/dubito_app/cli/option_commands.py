"""Commands that set the costs and the network of a study of whole images."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.service.model_text import HAND_CRAFTED, TRAININGS
from dubito.study.options import Options, Training
from dubito_app.cli import console
from dubito_app.cli.arguments import Backbone, Download, FineTune, StudyFolder

if TYPE_CHECKING:
    from dubito.service.session import Session

_RULE = "CLASS=COST"


def costs(
    study: StudyFolder,
    miss: Annotated[
        list[str] | None, typer.Option(metavar=_RULE, help="What it costs to miss a class.")
    ] = None,
    false_alarm: Annotated[
        list[str] | None, typer.Option(metavar=_RULE, help="What it costs to report it wrongly.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A table, as --out writes it.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write costs.csv here.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Let every mistake cost 1.")] = False,
    training: Annotated[Training | None, typer.Option(case_sensitive=False)] = None,
    ordered: Annotated[
        bool | None, typer.Option(help="Whether the classes are grades, mildest first.")
    ] = None,
    onset: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="Take DHC from “this grade or worse”. Empty for none."),
    ] = None,
) -> None:
    """Show or set what each mistake costs, and how the model is trained."""
    from dubito.service import options as service
    from dubito.service.session import Session

    changes = miss or false_alarm or table or reset or training or (ordered, onset) != (None, None)
    with Session.open(study, writable=bool(changes)) as session:
        options = service.current_options(session)
        options = replace(
            options, costs=() if reset else options.costs, training=training or options.training
        )
        options = service.with_cost_rules(
            session, options, table=table, misses=miss or (), false_alarms=false_alarm or ()
        )
        options = service.with_grades(session, options, ordered, onset)
        if changes:
            _change(session, options)
        if out is not None:
            service.write_costs(session, out)
        console.print_columns(service.cost_rows(session))
        console.say(f"Training is {options.training}: {TRAININGS[options.training]}.")
        if options.ordered:
            names = [c.name for c in session.classes if c.id == options.onset_id]
            reading = "".join(f", read as “{name} or worse”" for name in names)
            console.say(f"The classes are grades{reading}.")


def network(
    study: StudyFolder,
    backbone: Backbone = None,
    download: Download = False,
    fine_tune: FineTune = None,
    augment: Annotated[
        bool | None, typer.Option(help="Also look at each image enlarged. On at first.")
    ] = None,
    tiles: Annotated[
        int | None, typer.Option(min=0, help="The most for one image. 0 is automatic.")
    ] = None,
) -> None:
    """Show or set the pretrained network, and how it looks at images."""
    from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE
    from dubito.service.options import current_options, with_backbone
    from dubito.service.session import Session

    changes = backbone or download or (fine_tune, augment, tiles) != (None, None, None)
    with Session.open(study, writable=bool(changes)) as session:
        options = current_options(session)
        options = replace(
            options,
            fine_tune=options.fine_tune if fine_tune is None else fine_tune,
            augment=options.augment if augment is None else augment,
            tiles=options.tiles if tiles is None else tiles or None,
        )
        if backbone or (download and not options.backbone):
            with console.progress_bar("Getting the network") as progress:
                choice = backbone or DEFAULT_BACKBONE
                options = with_backbone(session, options, choice, download, progress)
        if changes:
            _change(session, options)
        console.say(describe_backbone(session))
        tuning = {None: "on a graphics card", True: "on", False: "off"}[options.fine_tune]
        console.say(
            f"Fine-tuning: {tuning}. Enlarged view: {'on' if options.augment else 'off'}. "
            f"Tiles: {f'at most {options.tiles}' if options.tiles else 'automatic'}."
        )


def describe_backbone(session: "Session") -> str:
    from dubito.service.options import backbone_title

    if title := backbone_title(session):
        return f"The model uses {title}, with colours and textures."
    return f"{HAND_CRAFTED} “dubito network STUDY --download” adds a pretrained network."


def _change(session: "Session", options: Options) -> None:
    from dubito.service.options import change_options

    if change_options(session, options):
        console.warn("This takes effect in full when the model next learns.")
