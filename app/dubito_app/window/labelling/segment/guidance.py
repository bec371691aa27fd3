"""What to do next with a mask."""

from dubito.editing.draft import Draft
from dubito.editing.raster import classes_in
from dubito.learning.events import Activity
from dubito.learning.model_io.readiness import unknown_classes
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.queues import ItemCounts
from dubito.study.records import Item, StudyClass
from dubito.study.vocabulary import Split
from dubito_app.window.labelling.slice_copying import COPIED
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.guidance import with_reason


def next_step(
    classes: list[StudyClass], editor: MaskEditor, loop_bridge: LoopBridge, counts: ItemCounts
) -> Advice:
    draft, item = editor.draft, editor.item
    if draft is None or item is None:
        return Advice("")
    if editor.is_blind and item.is_blind and not item.is_second_opinion:
        return Advice(_about_check(item))
    if editor.is_outlined:
        return Advice(
            "Outline everything that belongs to a class, then press Enter: the rest becomes "
            "background. Shift+Enter leaves the rest unlabelled."
        )
    if item.is_second_opinion and draft.amends_whole_label:
        return Advice("This is your own second opinion. To amend it, paint and press Enter.")
    if editor.is_blind:
        why = (
            "A second opinion: the other label and the model’s are hidden."
            if item.is_second_opinion
            else "Blind mode hides the model’s opinion."
        )
        return Advice(
            f"{why} Outline it yourself, mark the rest as background (G), and press Enter."
        )
    if editor.imported is not None:
        own = " Press N for this study’s own prediction instead." if editor.newer else ""
        return Advice(
            "This outline is a model’s, from an imported file, and is not a label yet. Correct it, "
            f"and press Enter to accept it.{own}",
            urgent=True,
        )
    if editor.newer is not None and not draft.amends_whole_label:
        return Advice(
            "The model has another prediction now. It waits, so nothing moves under the brush.",
            "newer",
        )
    if draft.amends_whole_label and item.revision_id is None:
        return Advice(COPIED)
    if draft.amends_whole_label:
        model = " The white outline is the model’s opinion." if draft.proposal else ""
        return Advice(f"This item is labelled. To amend it, paint and press Enter.{model}")
    if draft.amends_label and draft.proposal:
        return Advice(
            "This item is labelled in part. Shift+Enter keeps it so, with any new strokes. "
            "Enter also accepts the prediction for the rest."
        )
    by_stain = editor.proposals.by_stain
    if draft.proposal and (words := _untaught(classes, draft, loop_bridge, by_stain)):
        words += " Paint a few of each class, and the rest will follow."
        return Advice(with_reason(item, words), urgent=True)
    if draft.proposal and by_stain and item.split == Split.TRAIN:
        return Advice(
            with_reason(
                item,
                "The nuclei are graded by their stain, as in Score. Correct what is wrong, and "
                "press Enter.",
            )
        )
    if editor.proposals.preview is not None:
        return Advice(
            "The outline follows your strokes. Paint where it is wrong. Enter accepts it all, "
            "and Shift+Enter submits only your strokes."
        )
    if draft.proposal is not None:
        return Advice(_about_prediction(item))
    if loop_bridge.active_id is not None:
        return Advice("The prediction is on its way.")
    advice = _before_any_model(classes, loop_bridge, counts)
    return Advice(with_reason(item, advice.text)) if counts.labelled else advice


def _untaught(
    classes: list[StudyClass], draft: Draft, loop_bridge: LoopBridge, by_stain: tuple[int, ...]
) -> str:
    words = unknown_classes(loop_bridge.active, classes, by_stain) if loop_bridge.active else ""
    if words and draft.touched:
        painted = classes_in(draft.strokes)
        lacking = [c.name for c in classes if c.id not in (*painted, *by_stain)]
        return f"The model has seen no “{lacking[0]}” yet." if lacking else ""
    return words


def _about_check(item: Item) -> str:
    kind = "spot" if item.is_spot_check else "random"
    where = "in the frame, even in part," if item.crop else "in this image,"
    if item.revision_id is not None:
        return f"This is your answer to a {kind} check. To amend it, paint and press Enter."
    return (
        f"A {kind} check, with the model hidden. Outline (P) everything {where} then press "
        "Enter. If there is nothing, press {empty}."
    )


def _about_prediction(item: Item) -> str:
    if item.split != Split.TRAIN:
        return (
            "Correct the outline and press Enter. This item tests the model, and will not teach it."
        )
    return with_reason(
        item,
        "Correct the outline and press Enter. If it is still poor, paint a few strokes and press "
        "Shift+Enter.",
    )


def _before_any_model(
    classes: list[StudyClass], loop_bridge: LoopBridge, counts: ItemCounts
) -> Advice:
    if not counts.labelled:
        first = f"“{classes[0].name}” (key 1)" if len(classes) == 1 else "each class (keys 1, 2, …)"
        return Advice(
            f"Teach the model: paint a few strokes on {first} and a few on the background "
            "(key 0), and the rest follows. Or outline each structure (P). Then press Enter."
        )
    if loop_bridge.runner.working.activity is Activity.WAITING:
        return Advice(loop_bridge.runner.working.detail)
    if loop_bridge.runner.working.activity is Activity.PAUSED:
        return Advice("Learning is paused, so there is no prediction yet.")
    return Advice(
        "The model is learning from your strokes. Its first prediction takes a few seconds."
    )
