"""The `dubito` command."""

import logging
import os
import sys
from pathlib import Path

import typer

from dubito.errors import DubitoError
from dubito_app import places, wording
from dubito_app.cli import (
    case_commands,
    console,
    evaluate_command,
    file_commands,
    model_commands,
    new_command,
    option_commands,
    simulate_command,
    study_commands,
    team_commands,
    trust_commands,
)
from dubito_app.cli.arguments import Screenshot, StudyFolder

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog=wording.NOT_A_DEVICE,
)


@app.callback(invoke_without_command=True)
def start(context: typer.Context, screenshot: Screenshot = None) -> None:
    """Label medical images with a model that shows where it is unsure.

    With no command, opens the window.
    """
    places.start_log()
    if context.invoked_subcommand is None:
        _open_window(None, screenshot)


@app.command("open")
def open_(study: StudyFolder, screenshot: Screenshot = None) -> None:
    """Open a study in the window."""
    from dubito.study.study import require_study

    require_study(study)
    _open_window(study, screenshot)


@app.command()
def demo(screenshot: Screenshot = None) -> None:
    """Open the demo study in the window."""
    from dubito.demo.studies import prepare_demo

    _open_window(prepare_demo(places.demo_folder()), screenshot)


app.command()(new_command.new)
app.command()(study_commands.add)
app.command("import")(study_commands.import_)
app.command()(model_commands.learn)
app.command()(model_commands.queue)
app.command()(model_commands.predict)
app.command()(evaluate_command.evaluate)
app.command()(trust_commands.report)
app.command()(trust_commands.guarantee)
app.command()(trust_commands.suspects)
app.command()(team_commands.classes)
app.command()(team_commands.agreement)
app.command()(option_commands.costs)
app.command()(option_commands.network)
app.command()(case_commands.cases)
app.command()(case_commands.regions)
app.command()(study_commands.export)
app.command("save-model")(model_commands.save_model)
app.command()(simulate_command.simulate)
app.command()(file_commands.inspect)
app.command()(file_commands.relink)
app.command()(file_commands.scale)
app.command()(file_commands.remove)


def _open_window(study: Path | None, screenshot: Path | None) -> None:
    named = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in named):
        if screenshot is None:
            raise DubitoError(
                "There is no display to open the window on. The other commands need none."
            )
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from dubito_app.window.launch import launch

    launch(study, screenshot)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="dubito")
    except DubitoError as error:
        console.warn(str(error))
        sys.exit(1)
    except Exception as error:  # The traceback belongs in the log.
        logging.getLogger(__name__).exception("A command failed")
        console.warn(f"Something went wrong ({error!r}). Details are in “{places.log_path()}”.")
        sys.exit(1)
