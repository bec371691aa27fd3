"""Sentences that the window and the command line share."""

from collections import Counter
from typing import TYPE_CHECKING

import dubito
from dubito.images.channel_choice import AUTO
from dubito.study.vocabulary import Outcome
from dubito.text import counted as counted

if TYPE_CHECKING:
    from dubito.evaluation.rater_agreement import RaterPair
    from dubito.exchange.exports.reports import ExportReport
    from dubito.exchange.imports.attribution import ImportCounts
    from dubito.exchange.imports.label_tables import TableReport
    from dubito.exchange.imports.labels import ImportReport
    from dubito.exchange.imports.regions import RegionReport
    from dubito.exchange.packing import PackReport
    from dubito.images.nuclear_channel import NuclearChannel
    from dubito.service.cases.tumour import ProposalReport
    from dubito.service.folders import Backup
    from dubito.service.images import AddReport, ImagesChanged, RemovalCost
    from dubito.study.records import Version
    from dubito.study.settings import Settings

NOT_A_DEVICE = dubito.NOT_A_DEVICE
DHC_IN_SHORT = "DHC: the model’s confidence, 0 to 1"
UNDO_RESTORE = "The study as it was until then is kept among the backups."
_DEALT = "Items that now join their patient’s others, for teaching or for testing: {}."
_COMMON = (
    "Copies of a picture that many patients share, such as a title card: {}. Each stays with its "
    "own patient, so remove them if they show anything to learn from."
)
_WITHHELD = (
    "Predictions left out, since their items are spot checks: {}. Finish the checks, and "
    "export again."
)
_LEFT_OUT = "H&E and control slides, which are not scored: {}."
_SITES = "Sites in the table: {}."
_MOVED = "Items that will not test the model, since it has learned from their patient: {}."
CHANNEL_CHANGED = "Cases that are not signed are counted afresh. Labels and signed cases stay."


def _sentences(first: str, *others: tuple[int | bool, str]) -> str:
    """Each of the others is said if its count is not 0, and may hold that count as {}."""
    return " ".join([first, *(text.format(f"{count:,}") for count, text in others if count)])


def added(report: "AddReport") -> str:
    items = f" as {counted(report.items, 'item')}" if report.items != report.images else ""
    return _sentences(
        " ".join([f"Added {counted(report.images, 'image')}{items}.", *report.scales.sentences()]),
        (report.already_there, "The study already had {}."),
        (report.copies, "Copies of another image, which stay in the same set as it: {}."),
        (report.common_copies, _COMMON),
        (report.relinked, "Found {} again that had moved."),
        (report.uncalibrated_slides, "Slides that state no scale: {}. Set it before you label."),
        (report.assigned, "Slides that were given a patient or a marker: {}."),
        (report.left_out, _LEFT_OUT),
        (len(report.sites), _SITES),
        (report.dealt_afresh, _DEALT),
        (report.moved_to_train, _MOVED),
        (report.none_held_out, "So far, no patient or image is kept aside to test the model."),
    )


def assigned(report: "AddReport") -> str:
    return _sentences(
        f"Changed the patient, marker or part of {counted(report.assigned, 'slide')}.",
        (report.left_out, _LEFT_OUT),
        (report.dealt_afresh, _DEALT),
        (report.moved_to_train, _MOVED),
    )


def channel(found: "NuclearChannel") -> str:
    return f"“{found.name}”, {found.source}"


def channel_choice(choice: str | None) -> str:
    if choice is None:
        return "No nuclear channel is chosen, so the model reads all channels as they are stored."
    if choice == AUTO:
        return "The nuclear channel is found in each fluorescence image."
    return f"The nuclear channel of fluorescence images is “{choice}”."


def channels_taken(tally: "Counter[NuclearChannel]") -> str:
    by_words = Counter[str]()
    for found, images in tally.items():
        by_words[channel(found)] += images
    parts = [f"{words} ({counted(images, 'image')})" for words, images in by_words.most_common()]
    return f"Nuclei are sought in {'; '.join(parts)}."


def scale_set(changed: "ImagesChanged") -> str:
    done = f"Set the scale of {counted(changed.count, 'image')}."
    return " ".join([done, *changed.scales.warnings()])


def _imported(counts: "ImportCounts") -> str:
    return _sentences(
        f"Imported {counted(counts.labels, 'label')}.",
        (counts.replaced, "For {}, an earlier label now stands only in the history."),
        (counts.opinions, "Second opinions, which replace nothing until they are settled: {}."),
        (counts.by_model, "A model’s own answers, which neither teach nor measure it: {}."),
        (counts.unchanged, "Imported before, and left alone: {}."),
    )


def imported(report: "ImportReport") -> str:
    said = _imported(report)
    if lost := ", ".join(f"“{name}”" for name in report.lost_classes):
        said += f" The new labels have no {lost}. To keep every class, import all files together."
    return _sentences(
        said,
        (report.withdrawn, "Fields of an earlier import that are now blank, and unlabelled: {}."),
        (report.partial, "In {}, unmarked areas count as not labelled, not as background."),
        (report.without_area, "Points, lines and text, which label nothing: {}."),
        (report.boxes, "Boxes with no outline, which stay unlabelled inside: {}."),
        (report.surrounding, "Array cores and regions around cells, which label nothing: {}."),
    )


def imported_rows(report: "TableReport") -> str:
    unanswered = ", ".join(report.unanswered).replace("{", "{{").replace("}", "}}")
    return _sentences(
        _imported(report),
        (report.blank, "Rows with no answer, which stay unlabelled: {}."),
        (report.unknown_files, "Rows left out, since they name no image of the study: {}."),
        (
            report.blanks_as_absent,
            "Only what is present is marked, so blanks beside it are absent.",
        ),
        (
            bool(unanswered),
            f"These have no column, and stay as they were: {unanswered}.",
        ),
        (report.with_patient, "Images with a patient id: {}."),
        (report.without_patient, "Images with none, which each count as a patient: {}."),
        (len(report.sites), _SITES),
        (report.dealt_afresh, _DEALT),
        (report.moved_to_train, _MOVED),
    )


def imported_regions(report: "RegionReport") -> str:
    return _sentences(
        f"Imported {counted(report.regions, 'region')} for {counted(report.cases, 'case')}.",
        (report.known, "Imported before, and left alone: {}."),
    )


def proposed_tumour(report: "ProposalReport") -> str:
    return _sentences(
        f"Learned from {counted(report.taught_by, 'slide')}, and agrees with what is marked there "
        f"for {report.agreement:.0%} of the nuclei. Proposed tumour in "
        f"{counted(len(report.proposed), 'slide')}.",
        (len(report.without_tumour), "With no tumour found: {}."),
        (report.left_alone, "Left alone, since signed, audited or declined: {}."),
        (
            report.untaught,
            "With no proposal, since nuclear and membrane stains each need marked slides of their "
            "own: {}.",
        ),
    )


def on_removal(cost: "RemovalCost") -> str:
    """What goes with the images, and what keeps any of them in the study."""
    going = _listed(
        (cost.items, "unlabelled item"),
        (cost.predictions, "prediction"),
        (cost.slides, "unsigned score"),
        (cost.lines, "measuring line"),
        (cost.examples, "guideline example"),
    )
    kept = _listed((cost.labels, "label"), (cost.signed_results, "signed result"))
    kept = kept or "corrections, regions, notes, earlier labels or unfinished work"
    files = "The file stays" if cost.images == 1 else "The files stay"
    is_one = cost.images + cost.kept_images == 1
    staying = "This image" if is_one else counted(cost.kept_images, "image")
    sentences = {
        f"This takes {going or 'the image'} out of the study, and cannot be undone. No label and "
        f"no signed result is lost. {files} on your disk.": cost.images,
        f"{staying} cannot be removed, because that would lose {kept}.": cost.kept_images,
    }
    return " ".join(words for words, applies in sentences.items() if applies)


def _listed(*amounts: tuple[int, str]) -> str:
    *first, last = [counted(*amount) for amount in amounts if amount[0]] or [""]
    return " and ".join(filter(None, (", ".join(first), last)))


def packed(report: "PackReport") -> str:
    megabytes = report.path.stat().st_size / 1e6
    words = f"Packed {counted(report.images, 'image')} into “{report.path}” ({megabytes:,.0f} MB)."
    if report.lacks_guidelines:
        words += (
            " Guidelines were left out. To pack them, choose Class > Edit the guidelines, and tick "
            "that they name nobody."
        )
    return words


def backup(made: "Backup") -> str:
    return f"{made.made_at.astimezone():%d %b %Y, %H:%M:%S} ({made.contents()})"


def exported(report: "ExportReport") -> str:
    amounts = (report.labels, "label"), (report.predictions, "prediction"), (report.cases, "case")
    what = " and ".join(counted(*amount) for amount in amounts if amount[0])
    words = _sentences(
        f"Exported {what or 'nothing'}.",
        (report.unsigned, "Not signed: {}."),
        (report.unread, "Files that could not be read, and are no case: {}."),
        (report.uncounted, "Not counted yet, and left out: {}."),
        (report.by_model, "Labels that are the model’s own answers, with the origin “model”: {}."),
        (report.disputed, "Labels that another rater disagrees with, marked “disputed”: {}."),
        (report.partial, "In {}, some pixels are not labelled."),
        (report.withheld, _WITHHELD),
        (report.drafts, "Items with work that was not submitted, and is left out: {}."),
    )
    return f"{words} {report.caveat}" if report.caveat else words


MATCH_BY_NAME = "If they are the same images all the same, add --match-by-name."
SEE_GUARANTEE = "“dubito guarantee” says more, and its --take-back undoes accepting."
NO_PAIRS = (
    "No item has been labelled by two raters yet. A second rater can give second opinions under "
    "their own name, or import their labels under it."
)


def agreement(pair: "RaterPair") -> str:
    value = f"no {pair.measure}, since all their answers are the same"
    if pair.value is not None:
        value = f"{pair.measure} {pair.value:.2f}"
    if pair.interval:
        value += " (95% interval {:.2f} to {:.2f})".format(*pair.interval)
    return _sentences(
        f"{' and '.join(pair.raters)}, on {counted(pair.n, 'item')}: {value}.",
        (pair.disagreements, "They disagreed on {}."),
        (pair.led, "On {}, the model’s prediction was in sight, which makes raters agree."),
    )


def accepted(count: int) -> str:
    return f"Accepted {counted(count, 'answer')} as the model’s. They neither teach nor measure it."


def given_up(has_spent: bool) -> str:
    if has_spent:
        return "The spot checks are given up. The next attempt will have a lower confidence."
    return "The spot checks are given up. None was answered, so no confidence is lost."


def taken_back(count: int) -> str:
    return f"Took back {counted(count, 'answer')} of the model’s."


def outcome(version: "Version", settings: "Settings") -> str:
    figures = version.figures
    tune = counted(figures.tune_count, "tune label")
    words = {
        Outcome.UNCHECKED: "put in use, not yet checked against an earlier version.",
        Outcome.PROMOTED: f"put in use, being no worse than the last on {tune}.",
        Outcome.REJECTED: f"not put in use, being worse than the last on {tune}.",
        Outcome.STARTER: "the starter nuclei model.",
        Outcome.FROM_FILE: "from a model file.",
    }[version.outcome]
    if figures.audit_mean is not None:
        count = counted(figures.audit_count, "item")
        words += f" Held-out {settings.metric} {figures.audit_mean:.3f} on {count}."
    if figures.steps_due == 0:
        words += " It has learned all it can from these labels."
    return words


def facts(found: dict[str, object]) -> str:
    """What `inspect_file` found, a line for each fact."""

    def shown(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {shown(amount)}" for name, amount in value.items())
        if isinstance(value, list):
            return ", ".join(value) or "none"
        return (
            "not stated"
            if value is None
            else f"{value:.10g}"
            if isinstance(value, float)
            else str(value)
        )

    names = {"mpp_x": "µm per pixel across", "mpp_y": "µm per pixel down"}
    return "\n".join(f"{names.get(k, k.replace('_', ' '))}: {shown(v)}" for k, v in found.items())
