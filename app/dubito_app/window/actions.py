"""The one table behind the menus, the toolbar, the keys and the list of keys."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from dubito.study.records import StudyClass
from dubito.study.settings import Settings
from dubito_app import look


@dataclass(frozen=True)
class Spec:
    id: str
    menu: str
    title: str
    keys: tuple[str, ...] = ()
    icon: str = ""
    help: str = ""
    short: str = ""
    """The title on a button."""
    checkable: bool = False
    repeats: bool = False
    """Whether holding the key does it again."""
    starts_group: bool = False


POWERS = (2, 5, 10, 20, 40)
CLASS_KEYS = "1234567890QWRTYAZXCV"
"""For masks, only the first nine."""

# fmt: off
SPECS = (
    Spec("new", "Study", "New study…", ("Ctrl+N",), "folder-plus-outline", short="New study"),
    Spec("open", "Study", "Open a study…", ("Ctrl+O",), "folder-open-outline",
         short="Open a study"),
    Spec("demo", "Study", "Try the demo", (), "microscope"),
    Spec("add_folder", "Study", "Add a folder of images…", ("Ctrl+Shift+A",), "image-plus",
         starts_group=True),
    Spec("add_files", "Study", "Add image files…"),
    Spec("patients", "Study", "Add a table of patients…"),
    Spec("import_folder", "Study", "Import a folder of labels…", (), "import"),
    Spec("import_files", "Study", "Import labels…", ("Ctrl+I",)),
    Spec("export", "Study", "Export…", ("Ctrl+E",), "export"),
    Spec("inspect", "Study", "Inspect a file…", starts_group=True),
    Spec("scale", "Study", "Set this image’s scale…", (), "ruler", short="Set the scale…"),
    Spec("remove", "Study", "Remove this image from the study",
         help="Only if it has no labels. The file stays where it is."),
    Spec("relink", "Study", "Find missing images…", short="Find them…"),
    Spec("rater", "Study", "Change your name…", starts_group=True),
    Spec("close", "Study", "Close the study", ("Ctrl+W",)),
    Spec("quit", "Study", "Quit", ("Ctrl+Q",)),

    Spec("undo", "Edit", "Undo", ("Ctrl+Z",), "undo", repeats=True),
    Spec("redo", "Edit", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y"), "redo", repeats=True),
    Spec("brush", "Edit", "Brush", ("B",), "brush", "Paint the chosen class.",
         checkable=True, starts_group=True),
    Spec("eraser", "Edit", "Eraser", ("E",), "eraser",
         "Remove strokes and wrongly predicted areas. Holding Alt erases too.", checkable=True),
    Spec("pan", "Edit", "Move the image", ("M",), "hand-back-right-outline",
         "Or drag with Space held, or with the right button.", "Move", checkable=True),
    Spec("window", "Edit", "Window and level", ("L",), "contrast-circle",
         "Drag sideways for contrast, and up or down for brightness.", checkable=True),
    Spec("smaller", "Edit", "Smaller brush", ("[",), repeats=True, starts_group=True),
    Spec("larger", "Edit", "Larger brush", ("]",), repeats=True),
    Spec("rest_background", "Edit", "Mark the rest as background", ("G",), "format-color-fill",
         "Everything that you have not painted becomes background.", starts_group=True),
    Spec("newer", "Edit", "Use the current model’s prediction", ("N",), "refresh",
         "Your strokes stay as they are.", "Use it (N)"),

    Spec("class_0", "Class", "Background", ("0",)),
    *(Spec(f"class_{k}", "Class", f"Class {k}", (key,)) for k, key in enumerate(CLASS_KEYS, 1)),
    Spec("not_sure", "Class", "Not sure", ("U",), "help-circle-outline",
         "What you are not sure of does not train."),
    Spec("pick_next", "Class", "Pick the next class", ("J",), repeats=True, starts_group=True,
         help="For its heatmap, its staining, or U. No answer changes."),
    Spec("pick_previous", "Class", "Pick the previous class", ("K",), repeats=True),
    Spec("intensity", "Class", "Next staining intensity", ("I",)),
    Spec("nucleus", "Class", "Stained in the nucleus", ("Shift+N",)),
    Spec("cytoplasm", "Class", "Stained in the cytoplasm", ("Shift+C",)),
    Spec("membrane", "Class", "Stained in the membrane", ("Shift+M",)),

    Spec("accept", "Answer", "Accept and move on", ("Return", "Enter"), "check",
         "The prediction with your corrections becomes the label.", "Accept  ⏎"),
    Spec("strokes", "Answer", "Submit only my strokes", ("Shift+Return", "Shift+Enter"), "draw",
         "For when the prediction is still poor. Unpainted pixels do not train.", "Strokes only"),
    Spec("skip", "Answer", "Skip", ("S",), "debug-step-over", "Put this item aside."),
    Spec("back", "Answer", "Go back", ("Backspace",), "arrow-left",
         "Return to the previous item to amend it.", "Back", starts_group=True),
    Spec("withdraw", "Answer", "Withdraw this item’s label", (),
         help="It becomes unlabelled again. Its history keeps the label."),
    Spec("next", "Answer", "Next item, without answering", ("PgDown",)),
    Spec("gallery", "Answer", "Confirm confident items…", ("Ctrl+G",), "view-grid-outline",
         "A page of images that the model is sure of, to confirm at once.", "Gallery",
         starts_group=True),

    Spec("hide", "View", "Hide all overlays", ("H",), "eye-off-outline", checkable=True),
    Spec("heatmap", "View", "Next heatmap", ("D",)),
    Spec("fit", "View", "Fit the item to the window", ("Ctrl+0",), "fit-to-screen-outline",
         starts_group=True),
    Spec("whole", "View", "Show the whole image", ("O",), "image-filter-center-focus-weak"),
    Spec("zoom_in", "View", "Zoom in", ("+", "="), "magnify-plus-outline", repeats=True),
    Spec("zoom_out", "View", "Zoom out", ("-",), "magnify-minus-outline", repeats=True),
    *(Spec(f"power_{power}", "View", f"Magnify {power}×", (f"Alt+{key}",), starts_group=key == 1)
      for key, power in enumerate(POWERS, 1)),
    Spec("previous_frame", "View", "Previous frame", (",",), repeats=True, starts_group=True),
    Spec("next_frame", "View", "Next frame", (".",), repeats=True),
    Spec("label_queue", "View", "Label queue", ("Ctrl+1",), starts_group=True),
    Spec("review_queue", "View", "Review queue", ("Ctrl+2",)),

    Spec("quick_fit", "Learning", "Follow my strokes", ("F",), "auto-fix",
         "After each stroke, the prediction is redrawn wherever you have not painted. "
         "Turn it off to hold the outline still while you touch it up.", checkable=True),
    Spec("pause", "Learning", "Pause learning", ("Ctrl+P",), "pause",
         "The item on screen still gets its prediction.", "Pause", checkable=True),
    Spec("train", "Learning", "Train for two more minutes", (), "play",
         "Go on learning from the labels that there are.", "Train more"),
    Spec("versions", "Learning", "Model versions…", (), "history",
         "See every version, and go back to any.", "Versions"),
    Spec("costs", "Learning", "Costs of mistakes…", (), "scale-unbalanced",
         "Say which mistakes matter most.", "Costs", starts_group=True),
    Spec("network", "Learning", "Pretrained network…", (), "",
         "Choose, download or fine-tune the network that the model builds on.", "Network"),
    Spec("save_model", "Learning", "Save the model as a file…", (), "content-save-outline",
         "To start another study with. It holds no image and no label.", starts_group=True),
    Spec("starter_card", "Learning", "About the starter model"),

    Spec("trust", "Trust", "How far the model can be trusted…", ("Ctrl+T",), "shield-check-outline",
         "Its accuracy and its doubt, on items that it never learned from.", "Trust"),
    Spec("guarantee", "Trust", "Leave the rest to the model…", (), "",
         "Spot checks find the items that need no review.", "Spot checks…"),
    Spec("suspects", "Trust", "Look for labelling mistakes", (), "",
         "Models that never saw a label are asked about it."),
    Spec("report", "Trust", "Save a report…", (), "file-document-outline", starts_group=True),

    Spec("keys", "Help", "Keys", ("?", "F1"), "keyboard-outline"),
    Spec("about", "Help", "About Dubito"),
)
# fmt: on
TOOLS = ("brush", "eraser", "pan", "window")
_ONLY_FOR_MASKS = {
    *("import_folder", "brush", "eraser", "smaller", "larger", "rest_background", "newer"),
    *("class_0", "strokes", "whole", "quick_fit", "starter_card"),
}
_ONLY_FOR_STAINING = {"intensity", "nucleus", "cytoplasm", "membrane"}
_ONLY_FOR_IMAGES = {
    *("gallery", "costs", "network", "pick_next", "pick_previous", *_ONLY_FOR_STAINING),
    *(f"class_{k}" for k in range(10, len(CLASS_KEYS) + 1)),
}


def specs_for(settings: Settings) -> list[Spec]:
    left_out = _ONLY_FOR_MASKS if settings.whole_images else _ONLY_FOR_IMAGES
    left_out = left_out if settings.staining else left_out | _ONLY_FOR_STAINING
    return [spec for spec in SPECS if spec.id not in left_out]


def key_name(action: QAction) -> str:
    native = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    return native.replace("Return", "Enter")


class Actions:
    """An action is enabled only while something is bound to it."""

    def __init__(self, window: QMainWindow) -> None:
        self._actions: dict[str, QAction] = {}
        self._handlers: dict[str, Callable[[], object]] = {}
        menus: dict[str, QMenu] = {}
        tools = QActionGroup(window)
        for spec in SPECS:
            if spec.menu not in menus:
                menus[spec.menu] = window.menuBar().addMenu(spec.menu)
            if spec.starts_group:
                menus[spec.menu].addSeparator()
            action = self._actions[spec.id] = _make(spec, window)
            action.triggered.connect(lambda _=False, name=spec.id: self._handlers[name]())
            menus[spec.menu].addAction(action)
            if spec.id in TOOLS:
                tools.addAction(action)

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def show_for(self, settings: Settings) -> None:
        """Hide what the study's task has no use for. A hidden action's keys do nothing."""
        shown = {spec.id for spec in specs_for(settings)}
        for name, action in self._actions.items():
            action.setVisible(name in shown)

    def name_classes(
        self, classes: Sequence[StudyClass], keys: Sequence[str] = CLASS_KEYS
    ) -> dict[str, int]:
        """Give the class actions their names, and hide the spare ones. Returns each one's class."""
        named = {}
        for place in range(len(CLASS_KEYS)):
            action = self._actions[name := f"class_{place + 1}"]
            action.setVisible(action.isVisible() and place < len(classes))
            if action.isVisible():
                action.setText(classes[place].name.replace("&", "&&"))
                action.setShortcut(keys[place])
                named[name] = classes[place].id
        return named

    def bind(self, handlers: Mapping[str, Callable[[], object]]) -> None:
        self._handlers.update(handlers)
        for name in handlers:
            self._actions[name].setEnabled(True)

    def enable(self, **conditions: bool) -> None:
        for name, condition in conditions.items():
            self._actions[name].setEnabled(condition and name in self._handlers)

    def unbind_all(self) -> None:
        self._handlers.clear()
        self.show_for(Settings())
        for action in self._actions.values():
            action.setChecked(False)
            action.setEnabled(False)


def _make(spec: Spec, window: QMainWindow) -> QAction:
    action = QAction(spec.title, window)
    action.setShortcuts([QKeySequence(key) for key in spec.keys])
    action.setAutoRepeat(spec.repeats)
    action.setCheckable(spec.checkable)
    action.setEnabled(False)
    action.setIconText(spec.short or spec.title)
    if spec.icon:
        action.setIcon(look.icon(spec.icon))
    title = f"{spec.title} ({key_name(action)})" if spec.keys else spec.title
    action.setToolTip(look.tooltip(f"{title}\n{spec.help}".strip()))
    return action
