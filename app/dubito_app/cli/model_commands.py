"""Commands that train the model or ask it. Each imports only what it needs."""

from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito.study.vocabulary import Status, View
from dubito_app import messages, user_folders
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder


def learn(
    study: StudyFolder,
    seconds: Annotated[float, typer.Option(help="How long to train, at most.")] = 60,
) -> None:
    """Train, promote the result unless it is worse, and score every item."""
    from dubito.learning import events
    from dubito.learning.model_io.readiness import unseen_classes
    from dubito.service.model_text import describe_model
    from dubito.service.session import Session
    from dubito.service.training import MAX_SECONDS, train

    if not 0 < seconds <= MAX_SECONDS:
        raise DubitoError(f"--seconds must be above 0 and at most {MAX_SECONDS:,}.")
    made: set[int] = set()
    with Session.open(study) as session, console.progress_bar("Starting") as progress:

        def follow(event: events.Event) -> None:
            match event:
                case events.Working(activity, done) if done is not None:
                    progress(done, 1, activity.capitalize())
                case events.VersionMade(version):
                    made.add(version.id)
                    console.say(
                        f"Version {version.id}: {messages.outcome(version, session.settings)}"
                    )
                    console.say(describe_model(session, version).full)
                    if caveat := unseen_classes(version, session.classes):
                        console.say(caveat)
                case events.Unreadable(problem):
                    console.list_problems([problem])
                case events.Failed(message, will_retry=True):
                    console.warn(message)

        if (latest := train(session, seconds, follow)).id not in made:
            console.say(f"Version {latest.id} has learned all it can from these labels.")


def queue(
    study: StudyFolder,
    label: Annotated[bool, typer.Option("--label", help="The Label queue instead.")] = False,
    show: Annotated[
        View, typer.Option(case_sensitive=False, help="A part of the Review queue.")
    ] = View.ALL,
    as_json: AsJson = False,
) -> None:
    """Print the Review queue: the unlabelled items, least confident first."""
    from dubito.service import queues
    from dubito.service.confidence_text import ForecastText
    from dubito.service.images import file_name
    from dubito.service.query_text import why_chosen
    from dubito.service.session import Session
    from dubito.service.training import active_version

    with Session.open(study, writable=False) as session:
        rater = user_folders.login_name()
        wanted = queues.Filter() if label else queues.Filter(view=show, rater=rater)
        items = queues.listed_items(session, wanted, to_label=label)
        depths = queues.folder_depths(session)
        active, classes = active_version(session), session.classes
        forecast = ForecastText.of(session)
    active_id = active.id if active else None
    reasons = {item.id: reason.line for item in items if (reason := why_chosen(item))}
    if as_json:
        console.print_json(
            [
                {
                    "file": file_name(item.image, depths),
                    "item": item.id,
                    "dhc": item.dhc,
                    "expected_quality": item.expected_quality,
                    "stale": item.scored_by not in (None, active_id),
                    "unfamiliar": item.unfamiliar,
                    "question": item.comment if item.status is Status.REFERRED else None,
                    "guaranteed": [c.name for c in classes if c.id in item.accepted_ids],
                    "reason": reasons.get(item.id),
                    "split": item.split,
                    "path": str(item.path),
                    "frame": item.frame + 1,
                    **vars(item.level0),
                }
                for item in items
            ]
        )
        return
    console.say(f"{'DHC':<7}{'item':>7}  file" if items else "The queue is empty.")
    for item in items:
        stale = "" if item.scored_by == active_id else "*"
        dhc = "–" if item.dhc is None else f"{item.dhc:.3f}{stale}"
        name = item.name
        if item.image.id in depths:
            name = file_name(item.image, depths) + item.part
        why = reasons.get(item.id) if label else None
        remarks = "(unfamiliar)" * item.unfamiliar, forecast.words(item), why
        console.say("  ".join([f"{dhc:<7}{item.id:>7}", name, *filter(None, remarks)]))
    if any(item.scored_by not in (None, active_id) for item in items):
        console.say("* From another model version than the one in use.")
