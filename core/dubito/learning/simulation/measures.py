"""The figures by which a simulation compares strategies."""

from enum import StrEnum

from dubito.study.settings import Settings


class Measure(StrEnum):
    PLAIN = "plain"
    """The mean over items."""
    BALANCED = "balanced"
    """The mean over classes, so that a rare one counts as much as any."""
    FOLDERS = "folders"
    """The mean over the folders that the images lie in, such as one for each organ."""

    def name_in(self, settings: Settings) -> str:
        if self is Measure.BALANCED:
            return settings.spec.balanced_metric
        return settings.metric + (" by folder" if self is Measure.FOLDERS else "")
