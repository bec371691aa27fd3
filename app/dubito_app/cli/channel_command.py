"""The command that shows or chooses the nuclear channel. It imports only what it needs."""

from typing import TYPE_CHECKING, Annotated

import typer

from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import CHANNEL_HELP, StudyFolder

if TYPE_CHECKING:
    from dubito.service.channels import ChannelSurvey


def channel(
    study: StudyFolder,
    choice: Annotated[str | None, typer.Argument(metavar="[CHANNEL]", help=CHANNEL_HELP)] = None,
) -> None:
    """Show or choose the channel of fluorescence images in which nuclei are found."""
    from dubito.service import channels
    from dubito.service.images import all_images
    from dubito.service.session import Session
    from dubito.service.training import active_version

    with Session.open(study, writable=choice is not None) as session:
        before = active_version(session)
        with console.progress_bar("Reading the channels") as progress:
            if choice is None:
                chosen = channels.chosen_channel(session)
                survey = channels.survey_channels(session, all_images(session), chosen, progress)
            else:
                survey = channels.choose_channel(session, choice, progress)
        console.say(messages.channel_choice(channels.chosen_channel(session)))
        if choice is None and survey.found:
            console.print_columns(
                [[image.name, messages.channel(found)] for image, found in survey.found.items()]
            )
            console.list_problems(survey.lacking)
        else:
            report_channels(survey)
        if (now := active_version(session)) and now != before:
            console.say(f"Model version {now.id} is in use. {messages.CHANNEL_CHANGED}")
            if now.figures.labels:
                console.say("Let it learn your labels in this channel, with “dubito learn”.")


def report_channels(survey: "ChannelSurvey") -> None:
    if survey.found:
        console.say(messages.channels_taken(survey.tally))
    if survey.lacking:
        console.list_problems(survey.lacking)
        console.warn("The model leaves those images out. “dubito channel” changes the choice.")
