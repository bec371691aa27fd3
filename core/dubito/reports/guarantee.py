"""A guarantee's cut-offs as a table, and each as a line on its confidence map."""

from collections.abc import Sequence

import numpy as np

from dubito.evaluation.guarantee_standing import CoveredAnswers, GuaranteeStanding
from dubito.evaluation.guarantee_text import MissedPositives, StatedCutOff, Statement
from dubito.reports.figures import Figure, FigureTable, Plot, Series, line
from dubito.study.ranking.guarantee_attempts import SamplingPlan
from dubito.study.records import StudyClass
from dubito.text import counted

_POSITIVES = "Found", "Missed, at most", "Found in all"


def cut_off_figures(
    statement: Statement, standing: GuaranteeStanding, classes: Sequence[StudyClass]
) -> list[Figure]:
    """Of the guarantee that the statement is about. None if it does not hold."""
    if not statement.cut_offs:
        return []
    names = {c.id: c.name for c in classes}
    first = statement.cut_offs[0]
    table = _by_class(first) if first.finding is None else _by_finding(statement.cut_offs)
    maps = [
        _confidence_map(standing.attempt.plan, each, names.get(each.test.finding_id or 0))
        for each in standing.covered
        if each.test.check_levels
    ]
    return [table, *maps] if table else maps


def in_short(statement: Statement, standing: GuaranteeStanding) -> tuple[str, str]:
    """A headline and its basis. `standing` is of the latest attempt that passed."""
    plan = standing.attempt.plan
    basis = (
        f"This rests on {counted(len(plan.check_ids), 'spot check')} of version {plan.version_id}."
    )
    if not statement.cut_offs:
        return statement.headline, " ".join(statement.details)
    words = f"A guarantee {'is in doubt' if statement.warning else 'stands'}. {statement.headline}"
    if plan.least_dice is not None:
        where = " in a random square of it" * standing.is_on_crops
        basis += f" By its terms, a mask is wrong if its Dice{where} is below {plan.least_dice:g}."
    if statement.accepted:
        basis += f" You have accepted {counted(statement.accepted, 'answer')} of the model’s."
    return words, " ".join(filter(None, [statement.warning, basis]))


def _by_class(cut_off: StatedCutOff) -> Figure | None:
    if not cut_off.missed:
        return None
    if cut_off.missing_means:
        return _of_masks(cut_off)
    rows = [[k.name, *_positives(k)] for k in cut_off.missed]
    return Figure(
        f"“Found” and “Missed” count among the {counted(cut_off.answers, 'answer')} left to the "
        f"model. {_about_all(cut_off)}",
        FigureTable(["Class", *_POSITIVES], rows),
        name="Missed positives",
    )


def _of_masks(cut_off: StatedCutOff) -> Figure:
    header = ["Class", "Items where it is wholly missed", "Items where it is outlined"]
    rows = [
        [
            k.name,
            f"at most {k.most_missed:,} of the {cut_off.answers:,} left to the model",
            f"about {k.found:,} of all {cut_off.unreviewed:,} unreviewed",
        ]
        for k in cut_off.missed
    ]
    return Figure(
        f"These count items (images or fields), and not objects. {cut_off.missing_means} The last "
        "column is the model’s own forecast.",
        FigureTable(header, rows),
        name="Missed positives",
    )


def _by_finding(cut_offs: Sequence[StatedCutOff]) -> Figure:
    header = ["Finding", "Cut-off", "Answers left", "Wrong, at most"]
    words = "A finding with no cut-off stays with you on every image."
    if limited := next((each for each in cut_offs if each.missed), None):
        header += _POSITIVES
        words += " “Found” and “Missed” count among the answers left to the model. "
        words += _about_all(limited)
    rows = []
    for each in cut_offs:
        cells = ["none"]
        if each.level is not None:
            cells = [f"{each.level:.3f}", f"{each.answers:,}", f"{each.most_wrong:,}"]
            cells += [cell for k in each.missed for cell in _positives(k)]
        rows.append([each.finding or "", *cells, *["–"] * (len(header) - 1 - len(cells))])
    return Figure(words, FigureTable(header, rows), name="All findings")


def _positives(missed: MissedPositives) -> list[str]:
    counts = missed.found_in_answers, missed.most_missed, missed.found
    return ["–" if count is None else f"{count:,}" for count in counts]


def _about_all(cut_off: StatedCutOff) -> str:
    return (
        "The last column forecasts how often it finds each rightly among all "
        f"{cut_off.unreviewed:,} items that were unreviewed, with those that you review."
    )


def _confidence_map(plan: SamplingPlan, covered: CoveredAnswers, finding: str | None) -> Figure:
    """After Ghoshal, Fig. 5.13, with the spot checks as its marks."""
    order = np.argsort(covered.test.places)[::-1]
    levels, wrong = np.array(covered.test.check_levels)[order], np.array(covered.check_wrong)[order]
    ranks, item_ids = np.arange(1, len(order) + 1), np.array(plan.check_ids)[order]
    edge, lowest = len(order) - covered.bound.checks + 0.5, float(np.floor(20 * levels.min()) / 20)
    lowest = min(lowest, 0.95)
    series = [
        Series(
            "dots", "good", "Right", ranks[~wrong], levels[~wrong], None, item_ids[~wrong].tolist()
        ),
        Series(
            "crosses", "bad", "Wrong", ranks[wrong], levels[wrong], None, item_ids[wrong].tolist()
        ),
        line("second", f"Cut-off: {covered.level:.3f}", (edge, lowest), (edge, 1)),
    ]
    y_label = plan.measure[0].upper() + plan.measure[1:]
    return Figure(
        f"Each mark is one of the {len(order):,} spot checks. Answers as sure as those to the "
        f"right of the line are left to the model. There, {covered.bound.errors:,} of "
        f"{covered.bound.checks:,} checks found it wrong.",
        Plot("Spot checks, least sure first", y_label, series, (0, len(order) + 1), (lowest, 1)),
        name="Confidence map" if finding is None else f"Confidence map: {finding}",
    )
