"""What a comparison of two versions shows. Only a change beyond chance is called a gain."""

from dubito.evaluation.version_comparison import Comparison
from dubito.study.settings import Settings

_UNMEASURED = "No test item has a label, so no gain is measured. Judge the change for yourself."


def metric_name(settings: Settings) -> str:
    return settings.metric[0].upper() + settings.metric[1:]


def figures(comparison: Comparison, settings: Settings) -> list[str]:
    """Each version's, as it is shown. Empty if nothing was measured."""
    if settings.exclusive:
        return [f"{round(mean * comparison.measured):,}" for mean in comparison.means or ()]
    return [f"{mean:.2f}" for mean in comparison.means or ()]


def verdict(comparison: Comparison, settings: Settings) -> str:
    if comparison.means is None:
        return _UNMEASURED
    before, after = figures(comparison, settings)
    measure = "the number right" if settings.exclusive else metric_name(settings)
    items = f"{comparison.measured:,} test item{'s' * (comparison.measured != 1)}"
    if before == after:
        return f"On {items}, {measure} is {after} for both versions, so no gain is measured."
    if not comparison.is_beyond_chance:
        return f"On {items}, {measure} was {before} and is now {after}. That could be chance."
    moved = "rose" if comparison.means[1] > comparison.means[0] else "fell"
    return f"On {items}, {measure} {moved} from {before} to {after}, which is more than chance."
