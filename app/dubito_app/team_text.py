"""A team's figures in words, which the window and the commands share."""

from typing import TYPE_CHECKING

from dubito.text import counted

if TYPE_CHECKING:
    from dubito.evaluation.team_agreement import SharedReadings, TeamAgreement
    from dubito.service.team.progress import MemberProgress

NONE = "–"
PRIVATE = "An invitation is shown only once. Keep it as private as a password."
MOVED = "The address has changed, so every member needs a new invitation."
FIGURES = {
    "Labels": "The items that they have labelled in Dubito. Imported labels do not count.",
    "Today": "Those of their labels that were first made today.",
    "Median": "The time that they usually take for an answer.",
    "Time": "The time that they have spent on all their answers.",
    "In hand": "The items that they have been given, and have yet to answer.",
    "Approved": "Their labels that a reviewer has approved.",
    "Sent back": "Their labels that a reviewer has sent back.",
    "Agreement": "With the other raters, over the n items that another has also labelled.",
}
"""The headings of what `figures` gives, with their meanings."""


def figures(progress: "MemberProgress", readings: "SharedReadings | None") -> list[str]:
    effort = progress.effort
    return [
        *(f"{count:,}" for count in (effort.labels, effort.labels_since)),
        *map(duration, (effort.median_seconds, effort.total_seconds)),
        *(f"{count:,}" for count in (progress.in_hand, effort.approved, effort.sent_back)),
        f"{agreement(readings)} (n = {readings.n:,})" if readings else NONE,
    ]


def presence(progress: "MemberProgress") -> str:
    if progress.member.is_revoked:
        return "No access"
    if progress.is_connected:
        return "Connected"
    if not progress.is_invited:
        return "Workstation"
    return "Invited" if progress.is_connected is None else "Away"


def agreement(readings: "SharedReadings") -> str:
    """Kappa has no value where both raters only ever gave one answer."""
    return "all alike" if readings.value is None else f"{readings.value:.2f}"


def measure(found: "TeamAgreement") -> str:
    """As a heading."""
    return found.measure[0].upper() + found.measure[1:]


def duration(seconds: float | None) -> str:
    if not seconds:
        return NONE
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def assigned(done: int, asked: int, name: str) -> str:
    words = f"Assigned {counted(done, 'item')} to “{name}”."
    if done < asked:
        words += (
            f" Left out {asked - done:,} that were put aside, wait for an answer to a question, or "
            "have been seen by this member."
        )
    return words
