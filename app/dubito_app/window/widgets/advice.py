"""One thing for the banner to say, with an action for its button."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    text: str
    action: str | None = None
    urgent: bool = False
