"""Commands that set the costs and the network of a study of whole images."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.study.options import Options, Training
from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import Backbone, Download, FineTune, StudyFolder

if TYPE_CHECKING:
    from dubito.study.study import Study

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
    from dubito.exchange import cost_table
    from dubito.exchange.exports.destination import writing_into
    from dubito.exchange.tables import write_table
    from dubito.learning.tasks.whole_image.options import require_whole_images, with_costs
    from dubito.study.study import Study

    changes = miss or false_alarm or table or reset or training or (ordered, onset) != (None, None)
    with Study(study, writable=bool(changes)) as opened:
        require_whole_images(opened)
        of_study, options = (opened.classes, opened.settings.exclusive), opened.options.get()
        given = cost_table.read_costs(table, *of_study) if table else []
        for rules, is_miss in ((miss, True), (false_alarm, False)):
            given += [c for r in rules or () for c in cost_table.parsed_rule(r, is_miss, *of_study)]
        onset_id = options.onset_id if onset is None and ordered is not False else None
        options = replace(
            with_costs(replace(options, costs=()) if reset else options, given),
            training=training or options.training,
            ordered=(options.ordered or bool(onset)) if ordered is None else ordered,
            onset_id=cost_table.class_named(onset, opened.classes) if onset else onset_id,
        )
        if changes:
            _change(opened, options)
        header, *rows = cost_table.cost_rows(options.costs, *of_study)
        if out is not None:
            with writing_into(out, "costs", ["costs.csv"]) as scratch:
                write_table(scratch / "costs.csv", list(map(str, header)), rows)
        console.print_columns([header, *rows])
        console.say(f"Training is {options.training}: {messages.TRAININGS[options.training][1]}.")
        if options.ordered:
            names = [c.name for c in opened.classes if c.id == options.onset_id]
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
    from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE, find_backbone
    from dubito.learning.tasks.whole_image.options import require_whole_images, with_backbone
    from dubito.study.study import Study

    changes = backbone or download or (fine_tune, augment, tiles) != (None, None, None)
    with Study(study, writable=bool(changes)) as opened:
        require_whole_images(opened)
        options = opened.options.get()
        options = replace(
            options,
            fine_tune=options.fine_tune if fine_tune is None else fine_tune,
            augment=options.augment if augment is None else augment,
            tiles=options.tiles if tiles is None else tiles or None,
        )
        if backbone or (download and not options.backbone):
            with console.progress_bar("Getting the network") as progress:
                files = find_backbone(backbone or DEFAULT_BACKBONE, download, progress)
            options = with_backbone(opened, options, files)
        if changes:
            _change(opened, options)
        console.say(describe_backbone(opened))
        tuning = {None: "on a graphics card", True: "on", False: "off"}[options.fine_tune]
        console.say(
            f"Fine-tuning: {tuning}. Enlarged view: {'on' if options.augment else 'off'}. "
            f"Tiles: {f'at most {options.tiles}' if options.tiles else 'automatic'}."
        )


def describe_backbone(study: "Study") -> str:
    if key := study.options.get().backbone:
        return f"The model uses {study.backbones.title(key)}, with hand-crafted features."
    return f"{messages.HAND_CRAFTED} “dubito network STUDY --download” adds a pretrained network."


def _change(study: "Study", options: Options) -> None:
    from dubito.learning.inference import ItemPredictor
    from dubito.learning.tasks.registry import task_for
    from dubito.learning.tasks.whole_image.options import change_options
    from dubito.steps import finish

    retrains = change_options(study, options)
    if (version := study.versions.active()) is None:
        return
    if not study.scores.fresh_count(version.id):
        finish(ItemPredictor(study, task_for(study), lambda _: None).score())
    if retrains:
        console.warn("This takes effect in full when the model next learns.")
