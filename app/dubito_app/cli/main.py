"""The `dubito` command."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from dubito.demo.catalogue import DEFAULT_DEMO, DEMOS, demo_key
from dubito.errors import DubitoError
from dubito.exchange.options import PACK_SUFFIX
from dubito_app import devices, log, messages
from dubito_app.cli import (
    audit_command,
    case_commands,
    channel_command,
    class_and_rater_commands,
    console,
    core_command,
    device_command,
    evaluate_command,
    file_commands,
    import_command,
    maintenance_commands,
    model_commands,
    new_command,
    option_commands,
    patient_command,
    predict_command,
    protocol_command,
    regions_command,
    serve_command,
    simulate_command,
    study_commands,
    team_commands,
    trust_commands,
)
from dubito_app.cli.arguments import Screenshot, StudyFolder

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer begins its refusal of an unknown choice with the name of an exception."""
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            error.message = error.message.removeprefix("Value error, ")
            raise


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog=messages.NOT_A_DEVICE,
)


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    screenshot: Screenshot = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            metavar="DEVICE",
            help="Where the model runs this once: auto, cpu, cuda, cuda:NUMBER or mps.",
        ),
    ] = None,
) -> None:
    """Label medical images with a model that shows where it is unsure.

    With no command, opens the window.
    """
    log.start()
    devices.use_for_this_run(device)
    if context.invoked_subcommand is None:
        _open_window(screenshot)


@app.command("open")
def open_(study: StudyFolder, screenshot: Screenshot = None) -> None:
    """Open a study, or a packed one, in the window."""
    from dubito.service.folders import require_study

    if study.suffix != PACK_SUFFIX and not (study / "backups").is_dir():
        require_study(study)
    _open_window(screenshot, study)


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(DEMOS)}.")] = DEFAULT_DEMO,
    reset: Annotated[bool, typer.Option("--reset", help="Begin it afresh.")] = False,
    samples: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Take its images from a folder, whatever their names."),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Allow its public images to be downloaded.")
    ] = False,
    screenshot: Screenshot = None,
) -> None:
    """Open a ready study in the window. Its Demo menu has the others."""
    from dubito_app.cli import demo_command

    key = demo_key(name)
    demo_command.gather_samples(key, samples, download)
    if screenshot is not None:
        demo_command.require_samples(key, reset)
    _open_window(screenshot, demo=(key, reset))


app.command()(new_command.new)
app.command()(study_commands.add)
app.command("import")(import_command.import_)
app.command()(model_commands.learn)
app.command()(model_commands.queue)
app.command()(predict_command.predict)
app.command("add-doubtful")(predict_command.add_doubtful)
app.command()(evaluate_command.evaluate)
app.command()(trust_commands.report)
app.command()(trust_commands.guarantee)
app.command()(trust_commands.suspects)
app.command()(class_and_rater_commands.classes)
app.command()(class_and_rater_commands.agreement)
app.command()(serve_command.serve)
app.add_typer(team_commands.app, name="team")
app.command()(option_commands.costs)
app.command()(option_commands.network)
app.command()(protocol_command.protocol)
app.command()(patient_command.patients)
app.command()(case_commands.cases)
app.command()(core_command.cores)
app.command()(regions_command.regions)
app.command()(audit_command.audit)
app.command()(study_commands.export)
app.command("save-model")(predict_command.save_model)
app.command()(simulate_command.simulate)
app.command()(file_commands.inspect)
app.command()(file_commands.relink)
app.command()(file_commands.scale)
app.command()(channel_command.channel)
app.command()(file_commands.remove)
app.command()(maintenance_commands.pack)
app.command()(maintenance_commands.unpack)
app.command()(maintenance_commands.restore)
app.command()(maintenance_commands.doctor)
app.command()(device_command.device)


def _open_window(
    screenshot: Path | None, study: Path | None = None, demo: tuple[str, bool] | None = None
) -> None:
    from dubito_app import doctor

    if screenshot is not None and not doctor.has_display():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if problem := doctor.window_problem():
        raise DubitoError(problem)
    from dubito_app.window.launch import launch

    launch(study, demo, screenshot)


def main() -> None:
    # The libraries' objects are never garbage. Searching them while they load, and again on
    # leaving, would take a quarter of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    console.prepare()
    try:
        app(prog_name="dubito")
    except DubitoError as error:
        console.warn(str(error))
        sys.exit(1)
    except Exception as error:  # The traceback belongs in the log.
        console.warn(log.unexpected(error))
        sys.exit(1)
