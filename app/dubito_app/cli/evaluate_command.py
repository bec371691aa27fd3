"""The command that measures the model. It imports only what it needs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from dubito_app import messages
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.evaluation.image_metrics import ImageEvaluation
    from dubito.evaluation.mask_metrics import MaskEvaluation


def evaluate(study: StudyFolder, as_json: AsJson = False) -> None:
    """Measure the model on the audit split."""
    from dubito.evaluation.mask_metrics import MaskEvaluation
    from dubito.service import evaluation
    from dubito.service.session import Session

    with (
        Session.open(study, writable=False) as session,
        console.progress_bar("Measuring") as progress,
    ):
        result = evaluation.evaluate(session, progress)
    if as_json:
        console.print_json(asdict(result))
        return
    unit = "check" if isinstance(result, MaskEvaluation) and result.crops else "audit item"
    console.say(f"Model version {result.version}, on {messages.counted(result.n, unit)}")
    if isinstance(result, MaskEvaluation):
        lines = _of_masks(result)
    else:
        lines = _of_images(result, session.settings.exclusive)
    remarks = filter(None, [result.no_interval, *result.notes, result.next_step])
    for line in (*lines, *_of_sites(result), *remarks, messages.NOT_A_DEVICE):
        console.say(line)


def _figure(value: float | None, interval: tuple[float, float] | None = None) -> str:
    words = "–" if value is None else f"{value:.3f}"
    return f"{words} (95% interval {interval[0]:.3f} to {interval[1]:.3f})" if interval else words


def _of_sites(result: "MaskEvaluation | ImageEvaluation") -> Iterator[str]:
    for name, of in (result.by_site or {}).items():
        key = "dice" if "dice" in of else "accuracy"
        figure = _figure(of[key], of[f"{key}_interval"])
        yield f"{key.capitalize()} at the site “{name}” (n = {of['n']:,}): {figure}"


def _of_masks(result: "MaskEvaluation") -> Iterator[str]:
    yield f"Dice {_figure(result.dice, result.dice_interval)}"
    yield from (f"  {name}: {dice:.3f}" for name, dice in result.dice_by_class.items())
    yield f"IoU {result.iou:.3f}"
    yield f"Object F1 at IoU 0.5 {_figure(result.objects[0]['f1'], result.object_f1_interval)}"
    if result.dhc_dice_spearman is not None:
        yield f"Spearman correlation of DHC with Dice {result.dhc_dice_spearman:.2f}"


def _of_images(result: "ImageEvaluation", exclusive: bool) -> Iterator[str]:
    name = "Accuracy" if exclusive else "Findings answered rightly"
    yield f"{name} {_figure(result.accuracy, result.accuracy_interval)}"
    for part in result.accuracy_under_referral[1:]:
        yield f"  on the {part.kept:.0%} with the highest DHC: {_figure(part.value)}"
    if result.item_f1 is not None:
        yield f"F1, as a mean over the items {_figure(result.item_f1)}"
    yield f"Mean AUROC {_figure(result.auroc)}, mAP {_figure(result.mean_average_precision)}"
    for class_name, of in result.by_class.items():
        yield (
            f"  {class_name} (n = {of.n:,}): sensitivity {_figure(of.sensitivity)}, "
            f"specificity {_figure(of.specificity)}, AUROC {_figure(of.auroc)}"
        )
    for grade, (whole, *_, fewest) in (result.auroc_or_worse or {}).items():
        yield (
            f"{grade} or worse: AUROC {_figure(whole.value)}, and {_figure(fewest.value)} on the "
            f"most confident {fewest.kept:.0%}"
        )
    yield f"Calibration error (ECE) {result.calibration['ece']:.3f}"
    yield f"Mean cost of an item {result.expected_cost:.3f}"
