"""Figures on each class or finding."""

from collections.abc import Sequence

import numpy as np

from dubito.editing.findings import Intensity, Location, Quantity
from dubito.evaluation.audit_results import ImageAudit, MaskAudit
from dubito.evaluation.readings import Reading
from dubito.metrics.findings import auroc
from dubito.metrics.intervals import bootstrap
from dubito.metrics.multilabel import kendall, multilabel
from dubito.metrics.objects import IOU_LEVELS
from dubito.reports.figures import (
    MIN_FOR_A_CURVE,
    Figure,
    FigureTable,
    as_score,
    of_count,
    with_interval,
)

MAX_CLASSES = 20
"""Figures that grow with the classes show the first of them only."""
_CORNER = "It truly is ↓   The model says →"
_MULTILABEL_NAMES = {"micro_f1": "Micro F1", "macro_f1": "Macro F1"}


def confusion_matrix(names: Sequence[str], counts: np.ndarray, unit: str, name: str = "") -> Figure:
    words, answer = f"Of {counts.sum():,} {unit}, those on the diagonal are right.", ""
    if unit == "items" and not name and (answer := _commonest_mistake(names, counts)):
        words = f"{answer} {words}"
    names, counts = names[:MAX_CLASSES], counts[:MAX_CLASSES, :MAX_CLASSES]
    shades = counts / counts.sum(1, keepdims=True).clip(1) * (2 * np.eye(len(names)) - 1)
    rows = [[title, *(f"{n:,}" for n in row)] for title, row in zip(names, counts, strict=True)]
    return Figure(words, FigureTable([_CORNER, *names], rows, shades), name=name, answer=answer)


def _commonest_mistake(names: Sequence[str], counts: np.ndarray) -> str:
    mistakes = counts - np.diag(counts.diagonal())
    truth, said = np.unravel_index(mistakes.argmax(), mistakes.shape)
    if mistakes.max() < 2:
        return ""
    return (
        f"Its commonest mistake is to take “{names[truth]}” for “{names[said]}”, in "
        f"{mistakes.max():,} of {counts[truth].sum():,} such items."
    )


def masks_by_class(audit: MaskAudit, names: dict[int, str]) -> Figure:
    rows = []
    for class_id, name in names.items():
        its = audit.sample.showing(class_id)
        rows.append([name, f"{len(its.counts):,}", as_score(its.dice()) if its.counts else "–"])
    return Figure(
        "How well the masks overlap the labels, from 0 to 1, on the items that show each class.",
        FigureTable(["Class", "Checks", "Dice"], rows),
        name="By class",
    )


def objects_found(audit: MaskAudit) -> Figure:
    rows = [
        [
            f"{level:.2f}",
            as_score(audit.sample.object_f1(k)),
            as_score(audit.sample.matched_share(k)),
        ]
        for k, level in enumerate(IOU_LEVELS)
    ]
    return Figure(
        f"How well single objects are found on {len(audit.dhc):,} {audit.noun}, from 0 to 1. The "
        "lower rows ask for a closer outline.",
        FigureTable(["Overlap above (IoU)", "Object F1", "TP / (TP + FP + FN)"], rows),
        "Whatever the objects’ classes. Whole items are averaged, and crops are pooled.",
        "Objects",
    )


def by_class(readings: Sequence[Reading]) -> Figure:
    has_areas = len(readings[0].present) >= MIN_FOR_A_CURVE
    rows = [
        [
            one.name,
            of_count(one.said[one.present], one.groups[one.present]),
            of_count(~one.said[~one.present], one.groups[~one.present]),
            *([_auroc(one.present, one.probability, one.groups)] if has_areas else []),
        ]
        for one in readings[:MAX_CLASSES]
    ]
    header = ["Class", "Found (sensitivity)", "Rightly excluded (specificity)"]
    return Figure(
        "How often each class is found where it is present, and excluded where it is not.",
        FigureTable(header + ["AUROC"] * has_areas, rows),
        "Intervals are 95%, and allow for images of one patient being alike. A dash marks a class "
        "that no checked item has.",
        "By class",
        _weakest_class(readings),
    )


def _weakest_class(readings: Sequence[Reading]) -> str:
    """The summary must not hide a rare class behind a good average."""
    seen = [one for one in readings if one.present.any()]
    sentences = []
    if missed := [one for one in seen if not one.said[one.present].all()]:
        worst = min(missed, key=lambda one: (one.said[one.present].mean(), -one.present.sum()))
        found = worst.said[worst.present]
        sentences.append(
            f"It does worst on “{worst.name}”, and finds {found.sum():,} of {len(found):,}."
        )
    if unseen := [f"“{one.name}”" for one in readings if not one.present.any()]:
        named = " or ".join(unseen) if len(unseen) < 3 else f"{len(unseen)} of the classes"
        sentences.append(f"Nothing is known of {named}, which no checked item has.")
    return " ".join(sentences)


def _auroc(present: np.ndarray, probability: np.ndarray, groups: np.ndarray) -> str:
    if (area := auroc(present, probability)) is None:
        return "–"
    return with_interval(area, bootstrap(lambda k: auroc(present[k], probability[k]), groups))


def by_staining(audit: ImageAudit) -> Figure | None:
    column = {class_id: k for k, class_id in enumerate(audit.decider.config.class_ids)}
    stained = [
        (finding, audit.said[row, column[class_id]])
        for row, findings in enumerate(audit.findings)
        for class_id, finding in findings.items()
        if finding.staining
    ]
    rows = [
        [
            kind.capitalize(),
            of_count(np.array([said for f, said in stained if kind in f.staining])),
        ]
        for kind in (*Intensity, *Quantity, *Location)
    ]
    words = "How often the model finds staining of each intensity, quantity and location."
    return (
        Figure(words, FigureTable(["Staining", "Found"], rows), name="By staining")
        if stained
        else None
    )


def findings_together(audit: ImageAudit) -> Figure | None:
    if len(audit.dhc) < MIN_FOR_A_CURVE:
        return None
    arrays = audit.table, audit.said.astype(int), audit.probabilities
    found = {name: value for name, value in multilabel(*arrays).items() if value is not None}

    def measures(items: np.ndarray) -> np.ndarray | None:
        again = multilabel(*(array[items] for array in arrays))
        values = [again[name] for name in found]
        return None if None in values else np.array(values)

    band = bootstrap(measures, audit.groups)
    rows = [
        [
            _MULTILABEL_NAMES.get(name, name.replace("_", " ").capitalize()),
            with_interval(value, band and (band[0][k], band[1][k])),
        ]
        for k, (name, value) in enumerate(found.items())
    ]
    words = f"All findings together, on {len(audit.dhc):,} items. For a loss, lower is better."
    return Figure(words, FigureTable(["Measure", "Value (95% interval)"], rows), name="Together")


def correlations(audit: ImageAudit, names: Sequence[str]) -> Figure | None:
    names, count = names[:MAX_CLASSES], len(audit.dhc)
    if count < MIN_FOR_A_CURVE or len(names) < 2:
        return None
    found = kendall(audit.table[:, : len(names)])
    rows = [
        [name, *("–" if np.isnan(value) else f"{value:+.2f}" for value in row)]
        for name, row in zip(names, found, strict=True)
    ]
    return Figure(
        f"Among the labels of {count:,} items: above 0, two findings tend to come together, and "
        "below 0 apart. A dash marks a finding that is always, or never, present.",
        FigureTable(["", *names], rows, np.nan_to_num(found)),
        "Kendall’s correlation. For unrelated findings, 95% of values lie within "
        f"±{1.96 / count**0.5:.2f}.",
    )
