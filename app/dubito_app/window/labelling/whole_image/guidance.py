"""What to do next with a whole image."""

from dubito.learning.events import Activity
from dubito.learning.model_io.readiness import unseen_classes
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.session import Session
from dubito.study.records import Item
from dubito.study.vocabulary import Origin, Split
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.guidance import with_reason


def next_step(session: Session, editor: WholeImageEditor, loop_bridge: LoopBridge) -> Advice:
    exclusive, item = session.settings.exclusive, editor.item
    how = (
        "Press the key of its class, or U if you are not sure."
        if exclusive
        else "Press the key of each finding that is present, then Enter."
    )
    if item is None or editor.is_blind:
        return Advice(f"{_why_blind(item)} {how}")
    if editor.imported is not None:
        change = "press the key of another class" if exclusive else "correct it first"
        return Advice(
            "This answer is a model’s, from an imported file, and is not a label yet. Enter "
            f"accepts it, or {change}.",
            urgent=True,
        )
    if editor.revision is not None:
        if editor.revision.origin is Origin.BULK:
            return Advice(
                "This was confirmed in bulk. Answer it here, and it will teach the model."
            )
        amend = "press another class’s key" if exclusive else "change a finding and press Enter"
        return Advice(f"This item is labelled. To amend it, {amend}.")
    if accepted_ids := editor.accepted_ids:
        asked = ", ".join(f"“{c.name}”" for c in session.classes if c.id not in accepted_ids)
        return Advice(f"Look only for {asked}, then press Enter. The guarantee has the others.")
    if editor.prediction is not None:
        if loop_bridge.active and (words := unseen_classes(loop_bridge.active, session.classes)):
            return Advice(with_reason(item, words), urgent=True)
        correct = (
            "Enter accepts the model’s choice, or press the key of another class."
            if exclusive
            else "Correct the findings with their keys (U: unsure), then press Enter."
        )
        if item.split != Split.TRAIN:
            return Advice(f"This item tests the model, and will not teach it. {correct}")
        return Advice(with_reason(item, correct))
    if loop_bridge.active_id is not None:
        return Advice("The prediction is on its way.")
    how = with_reason(item, how)
    if loop_bridge.runner.working.activity is Activity.WAITING:
        return Advice(f"{how} The model begins once it has two different answers to compare.")
    if loop_bridge.runner.working.activity is Activity.PAUSED:
        return Advice(f"{how} Learning is paused, so there is no prediction yet.")
    return Advice(f"{how} The model is getting ready.")


def _why_blind(item: Item | None) -> str:
    if item is None or not item.is_blind:
        return "Blind mode: the model’s opinion is hidden until you have answered."
    if item.is_second_opinion:
        return "A second opinion: the other label and the model’s are hidden."
    kind = "spot" if item.is_spot_check else "random"
    return f"A {kind} check: the model’s opinion is hidden, to measure it fairly."
