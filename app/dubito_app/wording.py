"""Sentences that the window and the command line share."""

from typing import TYPE_CHECKING

from dubito.study.vocabulary import Outcome

if TYPE_CHECKING:
    from dubito.exchange.mask_export import ExportReport
    from dubito.exchange.mask_import import ImportReport
    from dubito.study.catalogue import AddReport
    from dubito.study.records import Version

NOT_A_DEVICE = "For research and teaching. Not a medical device."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def added(report: "AddReport") -> str:
    words = f"Added {counted(report.images, 'image')}"
    words += f" as {counted(report.items, 'item')}." if report.items != report.images else "."
    if report.already_there:
        words += f" The study already had {report.already_there:,}."
    if report.moved_to_train:
        words += (
            f" {counted(report.moved_to_train, 'item')} moved to the train split, "
            "so that no patient is in two splits."
        )
    return words


def imported(report: "ImportReport") -> str:
    words = f"Imported {counted(report.labels, 'label')} from {counted(report.masks, 'mask')}."
    return words + (f" {report.unchanged:,} had been imported before." if report.unchanged else "")


def exported(report: "ExportReport", class_count: int) -> str:
    from dubito.exchange.mask_files import not_labelled_value

    words = f"Exported {counted(report.masks, 'mask')}."
    if report.with_gaps:
        value = not_labelled_value(class_count)
        words += f" In {report.with_gaps:,} of them, pixels that nobody labelled hold {value}."
    return words


def outcome(version: "Version") -> str:
    figures = version.figures
    tune = counted(figures.tune_count, "tune label")
    words = {
        Outcome.UNCHECKED: "put in use, not yet checked against an earlier version.",
        Outcome.PROMOTED: f"put in use, being no worse than the last on {tune}.",
        Outcome.REJECTED: f"not put in use, being worse than the last on {tune}.",
    }[version.outcome]
    if figures.audit_mean is not None:
        words += (
            f" Held-out Dice {figures.audit_mean:.3f} on {counted(figures.audit_count, 'item')}."
        )
    return words
