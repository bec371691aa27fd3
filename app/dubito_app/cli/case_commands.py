"""Commands for scoring cases. Each imports only what it needs."""

from dubito.cluster.choice import chosen_cluster
from dubito.errors import DubitoError
from dubito_app.cli import console
from dubito_app.cli.arguments import StudyFolder
from dubito_app.cli.cluster_options import (
    ClusterOption,
    Dashboard,
    Timeout,
    WorkerCount,
    lasting_progress,
)
from dubito_app.cli.protocol_command import CutOffs, TypedThresholds, chosen_thresholds


def cases(
    study: StudyFolder,
    cut_off: CutOffs = None,
    thresholds: TypedThresholds = None,
    cluster: ClusterOption = None,
    workers: WorkerCount = None,
    dashboard: Dashboard = False,
    timeout: Timeout = None,
) -> None:
    """Count every unsigned case, and list the cases in the order of need."""
    from dubito.reports import case_text, worklist_text
    from dubito.service.cases.counting import count_all_slides
    from dubito.service.cases.protocol import change_protocol
    from dubito.service.cases.worklist import all_slides, cases_of, list_cases, unread_slides
    from dubito.service.session import Session

    where = chosen_cluster(cluster, workers, dashboard, timeout)
    with Session.open(study) as session, lasting_progress("Counting") as progress:
        given = {"cut_offs": cut_off, "thresholds": thresholds and chosen_thresholds(thresholds)}
        if changes := {name: value for name, value in given.items() if value}:
            markers = {slide.marker for slide in all_slides(session) if slide.left_out is None}
            change_protocol(session, _only_marker(markers), **changes)
        console.list_problems(count_all_slides(session, progress, where, console.warn))
        listed, unread = list_cases(session, progress), unread_slides(session)
    if not listed:
        raise DubitoError("This study has no images yet.")
    rows = [
        (
            worklist_text.pool_name(entry),
            worklist_text.in_short(entry),
            worklist_text.priority_in_words(entry),
        )
        for case in cases_of(listed)
        for entry in case.pools
    ]
    rows += [
        (" · ".join(filter(None, (given.patient, given.label()))), "", case_text.UNREAD)
        for given in (lost.given for lost in unread)
        if given.patient and given.left_out is None
    ]
    console.print_columns([("case", "score", "need"), *rows])


def _only_marker(markers: set[str]) -> str:
    """A cut-off or a threshold is never meant for several."""
    if len(markers) > 1:
        raise DubitoError(
            "This study has several markers, and each has its own cut-offs and thresholds. Set "
            "them with “dubito protocol”."
        )
    return next(iter(markers), "")
