"""The one table behind the menus, the toolbar, the keys and the list of keys."""

from dataclasses import dataclass

from dubito.demo.catalogue import DEFAULT_DEMO, DEMOS
from dubito.study.settings import Settings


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
SUBMENU_OF = {
    name: title
    for title, names in {
        "This nucleus": ("negative", "positive", "ignored"),
        "Go to": ("next_case", "previous_case", "next_patient", "previous_patient", "find_case"),
        "Zoom": ("fit", "whole", "zoom_in", "zoom_out", *(f"power_{power}" for power in POWERS)),
        "Turn": ("turn_right", "turn_left", "upright"),
    }.items()
    for name in names
}
"""So that every menu fits on a screen that is 720 pixels high."""
_WHICH_NUCLEUS = "The one that is ringed, or else the one under the pointer."

# fmt: off
SPECS = (
    Spec("new", "Study", "New study…", ("Ctrl+N",), "folder-plus-outline", short="New study"),
    Spec("open", "Study", "Open a study…", ("Ctrl+O",), "folder-open-outline",
         short="Open a study"),
    Spec("unpack", "Study", "Open a packed study…"),
    Spec("add_folder", "Study", "Add a folder of images…", ("Ctrl+Shift+A",), "image-plus",
         starts_group=True),
    Spec("add_files", "Study", "Add image files…"),
    Spec("add_doubtful", "Study", "Add the least sure images of a table…",
         help="From a table of predictions that the command “predict” has written."),
    Spec("patients", "Study", "Add a table of patients…"),
    Spec("import_folder", "Study", "Import a folder of labels…", (), "import"),
    Spec("import_files", "Study", "Import labels…", ("Ctrl+I",)),
    Spec("import_regions", "Study", "Import regions…", ("Ctrl+I",), "import"),
    Spec("cores", "Study", "Cores of a microarray…", (), "dots-grid",
         "Find and name the cores of this slide, and score each by itself.", "Find the cores…"),
    Spec("export", "Study", "Export…", ("Ctrl+E",), "export"),
    Spec("pack", "Study", "Pack the study into one file…", (), "package-variant-closed",
         "With its images, and with no name, to show on another computer."),
    Spec("captions", "Study", "Check images for names…", (), "eye-check-outline",
         "Look at those that may have a name in their pixels, before you present or pack them."),
    Spec("restore", "Study", "Restore a backup…", (), "backup-restore"),
    Spec("inspect", "Study", "Inspect a file…", starts_group=True),
    Spec("scale", "Study", "Set this image’s scale…", (), "ruler", short="Set the scale…"),
    Spec("channel", "Study", "Choose the nuclear channel…", short="Choose…",
         help="For fluorescence with several channels."),
    Spec("remove", "Study", "Remove this image from the study…",
         help="Only if it has no labels. The file stays where it is."),
    Spec("relink", "Study", "Find missing images…", short="Find them…"),
    Spec("rater", "Study", "Change your name…", starts_group=True),
    Spec("close", "Study", "Close the study", ("Ctrl+W",)),
    Spec("quit", "Study", "Quit", ("Ctrl+Q",)),

    Spec("undo", "Edit", "Undo", ("Ctrl+Z",), "undo", repeats=True),
    Spec("redo", "Edit", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y"), "redo", repeats=True),
    Spec("brush", "Tools", "Brush", ("B",), "brush", "Paint the chosen class.",
         checkable=True, starts_group=True),
    Spec("eraser", "Tools", "Eraser", ("E",), "eraser",
         "Remove strokes and wrongly predicted areas. Holding Alt erases too.", checkable=True),
    Spec("polygon", "Tools", "Polygon", ("P",), "vector-polygon",
         "Drag around a thing, or click its corners.", checkable=True),
    Spec("wand", "Tools", "Wand", ("W",), "magic-staff",
         "Paint what looks alike under the pointer.", checkable=True),
    Spec("fill", "Tools", "Fill", ("F",), "format-color-fill",
         "Fill an enclosed area or a hole.", checkable=True),
    Spec("click", "Tools", "Click to outline", ("A",), "cursor-default-click-outline",
         "A network outlines what you click, or draw a box around.", "Click", checkable=True),
    Spec("reclassify", "Tools", "Change the class of objects", ("C",), "tag-outline",
         "Click one, or lasso many.", "Reclassify", checkable=True, starts_group=True),
    Spec("delete", "Tools", "Delete objects", ("X",), "lasso",
         "Click one, or lasso many.", "Delete", checkable=True),
    Spec("split", "Tools", "Split an object", ("K",), "content-cut",
         "Draw a line across it.", "Split", checkable=True),
    Spec("merge", "Tools", "Merge objects", ("J",), "call-merge",
         "Draw a line from one into another.", "Merge", checkable=True),
    Spec("correct", "Tools", "Correct nuclei", ("C",), "swap-horizontal-circle-outline",
         "A click flips a nucleus, or adds one. With Alt it does not count. Drag to move about.",
         checkable=True),
    Spec("ignore", "Tools", "Nuclei that do not count", ("X",), "lasso",
         "Click one, or lasso many. The model learns which kind you mean.", "Don’t count",
         checkable=True),
    Spec("paint_tumour", "Tools", "Paint tumour", ("B",), "brush",
         "A few strokes teach the model to propose the rest.", "Paint tumour", checkable=True),
    Spec("paint_other", "Tools", "Paint other tissue", ("O",), "brush-off",
         "Stroma, lymphocytes, and all else that is no tumour.", "Paint other", checkable=True),
    Spec("include", "Tools", "Outline a region to score", ("R",), "vector-polygon",
         "Drag around it, or click its corners.", "Outline", checkable=True),
    Spec("exclude", "Tools", "Outline a region to leave out", ("E",), "vector-difference-ab",
         "Necrosis, folds or normal tissue.", "Exclude", checkable=True),
    Spec("hotspot", "Tools", "Move the hotspot", ("T",), "fire", short="Hotspot", checkable=True),
    Spec("pan", "Tools", "Move the image", ("M",), "hand-back-right-outline",
         "Or drag with Space held, or with the right button.", "Move", checkable=True,
         starts_group=True),
    Spec("window", "Tools", "Window and level", ("L",), "contrast-circle",
         "Drag sideways for contrast, and up or down for brightness.", "Contrast", checkable=True),
    Spec("ruler", "Tools", "Ruler", ("Shift+L",), "ruler", "Drag to measure a distance.",
         checkable=True, starts_group=True),
    Spec("arrow", "Tools", "Arrow with a note", ("Shift+P",), "arrow-top-right",
         "Drag towards what you want to point at.", "Arrow", checkable=True),
    Spec("smaller", "Tools", "Smaller brush", ("[",), repeats=True, starts_group=True),
    Spec("larger", "Tools", "Larger brush", ("]",), repeats=True),
    Spec("spare", "Tools", "Protect other classes", ("Shift+B",), "layers-outline",
         "No tool paints over, or erases, what shows as another class.", "Protect",
         checkable=True),
    Spec("cancel", "Edit", "Drop the unfinished shape", ("Esc",)),
    Spec("next_line", "Edit", "Go to the next ruler or arrow", ("Shift+V",), starts_group=True),
    Spec("edit_note", "Edit", "Change the arrow’s note…", short="Note…"),
    Spec("delete_line", "Edit", "Delete the ruler or arrow", ("Del", "Ctrl+Backspace"),
         short="Delete"),
    Spec("rest_background", "Edit", "Mark the rest as background", ("G",), "texture-box",
         "Everything that you have not painted becomes background.", "Background",
         starts_group=True),
    Spec("newer", "Edit", "Use the current model’s prediction", ("N",), "refresh",
         "Your strokes stay as they are.", "Use it"),

    Spec("classes", "Class", "Add, rename or merge classes…", ("Ctrl+L",), "pencil-outline"),
    Spec("guidelines", "Class", "Read the guidelines…", ("Shift+G",), "book-open-variant",
         "How to label in this study, with examples.", "Read all"),
    Spec("edit_guidelines", "Class", "Edit the guidelines…"),
    Spec("example", "Class", "Add this view as an example…", ("Ctrl+Shift+G",)),
    Spec("hide_class", "Class", "Hide or show the chosen class", ("Shift+H",),
         help="No tool changes a class while it is hidden."),
    Spec("class_0", "Class", "Background", ("0",), starts_group=True),
    *(Spec(f"class_{k}", "Class", f"Class {k}", (key,)) for k, key in enumerate(CLASS_KEYS, 1)),
    Spec("not_sure", "Class", "Not sure", ("U",), "help-circle-outline",
         "The model does not learn from what you are not sure of."),
    Spec("pick_next", "Class", "Pick the next class", ("J",), repeats=True, starts_group=True,
         help="For its heatmap, its staining, or U. No answer changes."),
    Spec("pick_previous", "Class", "Pick the previous class", ("K",), repeats=True),
    Spec("intensity", "Class", "Next staining intensity", ("I",)),
    Spec("quantity", "Class", "Next quantity of stained cells", ("Shift+Q",)),
    Spec("nucleus", "Class", "Stained in the nucleus", ("Shift+N",)),
    Spec("cytoplasm", "Class", "Stained in the cytoplasm", ("Shift+C",)),
    Spec("membrane", "Class", "Stained in the membrane", ("Shift+M",)),

    Spec("accept", "Answer", "Accept and move on", ("Return", "Enter"), "check",
         "The prediction with your corrections becomes the label."),
    Spec("strokes", "Answer", "Submit only my strokes", ("Shift+Return", "Shift+Enter"), "draw",
         "For when the prediction is still poor. The model learns only from what you painted.",
         "Strokes only"),
    Spec("skip", "Answer", "Skip", ("S",), "debug-step-over", "Put this item aside."),
    Spec("empty", "Answer", "Empty: there is nothing to find", ("Shift+E",), "circle-off-outline",
         "It is labelled so, and the model learns from it."),
    Spec("unusable", "Answer", "Unusable…", ("Shift+U",), "image-off-outline",
         "Blurred, folded or the wrong image. It leaves the queues, and never teaches the model."),
    Spec("ask", "Answer", "Ask a pathologist…", ("Shift+A",), "comment-question-outline",
         "It goes to the top of the Review queue, with your question."),
    Spec("put_back", "Answer", "Reply, and put it back…", ("Shift+R",), "reply-outline",
         "For an item that was skipped, found unusable or asked about.", "Reply…"),
    Spec("approve", "Answer", "Approve this label", ("Ctrl+Return", "Ctrl+Enter"), "check-all",
         "Say that another member’s label is right.", "Approve", starts_group=True),
    Spec("send_back", "Answer", "Send this label back…", ("Shift+S",), "undo-variant",
         "With a note on what to change. It teaches nothing until it is amended.", "Send back…"),
    Spec("back", "Answer", "Go back", ("Backspace",), "arrow-left",
         "Return to the previous item to amend it.", "Back", starts_group=True),
    Spec("history", "Answer", "This item’s history…", ("Ctrl+Shift+H",), "history",
         "Who did what. Compare any two labels, and restore one.", "History"),
    Spec("withdraw", "Answer", "Withdraw this item’s label", (),
         help="It becomes unlabelled again. Its history keeps the label."),
    Spec("next", "Answer", "Next item, without answering", ("PgDown",)),
    Spec("copy_next", "Answer", "Accept, and copy to the next slice", (">",), "content-copy",
         "The copy is a draft there, which you can correct or undo.", "Accept and copy on",
         starts_group=True),
    Spec("copy_previous", "Answer", "Accept, and copy to the previous slice", ("<",)),
    Spec("gallery", "Answer", "Confirm confident items…", ("Ctrl+G",), "view-grid-outline",
         "A page of images that the model is sure of, to confirm at once.", "Gallery",
         starts_group=True),

    Spec("blind", "Answer", "Blind mode", ("Ctrl+B",), "robot-off-outline",
         "The model’s opinion stays hidden until you have answered.", "Blind", checkable=True),
    Spec("agreement", "Answer", "Agreement between raters…", (), "account-multiple-outline"),

    Spec("negative", "Case", "The nucleus is negative", ("1",), help=_WHICH_NUCLEUS),
    Spec("positive", "Case", "The nucleus is positive", ("2",), help=_WHICH_NUCLEUS),
    Spec("ignored", "Case", "The nucleus does not count", ("3",), help=_WHICH_NUCLEUS),
    Spec("audit", "Case", "Check random frames…", ("A",), "crop-free",
         "Count a few small frames yourself, to give the score its interval.", "Check frames…",
         starts_group=True),
    Spec("sign", "Case", "Sign off…", ("Return", "Enter"), "draw-pen",
         "Accept the result, override it, or find the case not assessable."),
    Spec("refer", "Case", "Refer to a colleague…", ("Shift+A",), "comment-question-outline",
         short="Refer…"),
    Spec("reply", "Case", "Reply to the referral…", (), "reply-outline",
         "Your reply goes to whoever referred the case. It is not signed.", "Reply…"),
    Spec("dismiss", "Case", "Mark the message as read", short="Mark as read"),
    Spec("amend", "Case", "Amend the signed result…", short="Amend…"),
    Spec("unamend", "Case", "Give up the amendment", short="Give up"),
    Spec("results", "Case", "This case’s signed results…", (), "history", short="History…"),
    Spec("case_report", "Case", "Save this case’s report…", ("Ctrl+R",), "file-document-outline",
         short="Report"),
    Spec("next_case", "Case", "Next slide", ("PgDown",), short="Next", starts_group=True),
    Spec("previous_case", "Case", "Previous slide", ("PgUp",), short="Previous"),
    Spec("next_patient", "Case", "Next case", ("Ctrl+PgDown",)),
    Spec("previous_patient", "Case", "Previous case", ("Ctrl+PgUp",)),
    Spec("find_case", "Case", "Find a case", ("Ctrl+F",)),
    Spec("read_names", "Case", "Patients and markers…", (), "account-multiple-outline",
         "Say how the names of the files give them.", starts_group=True),
    Spec("slide_patient", "Case", "This slide’s patient and marker…"),
    Spec("leave_out", "Case", "Leave this slide out…",
         help="It stays in its case, and has no part in the score."),
    Spec("as_her2", "Case", "Score this slide as HER2", short="Score as HER2"),
    Spec("grade_anyway", "Case", "Grade this slide anyway", checkable=True,
         help="Although its stain seems not to suit its protocol."),
    Spec("protocols", "Case", "Protocols and cut-offs…", (), "clipboard-text-outline",
         "How each marker is scored, and which classes count.", "Protocols…"),
    Spec("propose", "Case", "Propose tumour in all unsigned slides", short="Propose",
         help="From the strokes and outlines of the others.", checkable=True),
    Spec("clear_strokes", "Case", "Clear this slide’s strokes",
         help="It gets the proposal that the other slides teach."),
    Spec("unread", "Case", "Files that could not be read…"),
    Spec("stop_counting", "Case", "Stop or resume counting", ("Ctrl+P",), starts_group=True),
    Spec("recount", "Case", "Count this case with the model in use", short="Count again"),
    Spec("recount_all", "Case", "Count all unsigned cases with the model in use"),

    Spec("labelling", "View", "Label items", ("F2",), "brush",
         "Teach the model by outlining fields.", "Label", checkable=True),
    Spec("scoring", "View", "Score cases", ("F3",), "counter",
         "Count and measure whole images, and sign the results.", checkable=True),
    Spec("view_dab", "View", "DAB alone", ("Shift+D",), "water", short="DAB", checkable=True,
         starts_group=True),
    Spec("view_haematoxylin", "View", "Haematoxylin alone", ("Shift+H",), "water-outline",
         short="Haematoxylin", checkable=True),
    Spec("by_grade", "View", "Colour nuclei by intensity", ("G",), "palette-outline",
         short="Intensity", checkable=True),
    Spec("hide", "View", "Hide all overlays", ("H",), "eye-off-outline", short="Hide",
         checkable=True),
    Spec("by_object", "View", "A colour for each object", ("Shift+O",), "",
         "So that objects which touch can be told apart.", checkable=True),
    Spec("heatmap", "View", "Next heatmap", ("D",)),
    Spec("doubt", "View", "Next doubtful spot", ("V",), "map-marker-question-outline",
         "Go to where the model is least sure within this item.", "Next doubt"),
    Spec("doubtful_field", "View", "Next field, least confident first", ("F",),
         help="Go through the slide’s fields, with the least confident first.", short="Next field"),
    Spec("fit", "View", "Fit the item to the window", ("Ctrl+0",), "fit-to-screen-outline",
         short="Fit", starts_group=True),
    Spec("whole", "View", "Show the whole image", ("O",), "image-filter-center-focus-weak"),
    Spec("zoom_in", "View", "Zoom in", ("+", "="), "magnify-plus-outline", repeats=True),
    Spec("zoom_out", "View", "Zoom out", ("-",), "magnify-minus-outline", repeats=True),
    *(Spec(f"power_{power}", "View", f"Magnify {power}×", (f"Alt+{key}",), starts_group=key == 1)
      for key, power in enumerate(POWERS, 1)),
    Spec("turn_right", "View", "Turn right by 90°", ("Ctrl+Right",), "rotate-right",
         "For any angle, hold Shift and roll the wheel.", starts_group=True),
    Spec("turn_left", "View", "Turn left by 90°", ("Ctrl+Left",), "rotate-left",
         "For any angle, hold Shift and roll the wheel."),
    Spec("upright", "View", "Set the image upright", ("Ctrl+Up",)),
    Spec("side_by_side", "View", "Two slides side by side", ("F6",), "view-split-vertical",
         "Another of the patient’s markers, moving with this slide.", "Two slides", checkable=True,
         starts_group=True),
    Spec("link", "View", "Move the two slides together", ("F7",), "link-variant",
         "Unlink them, move or turn one until they match, and link them again.", "Link",
         checkable=True),
    Spec("swap", "View", "Score the slide on the right", ("F8",), "swap-horizontal",
         "The two change places.", "Swap"),
    Spec("align", "View", "Forget your alignment of the two slides"),
    Spec("previous_frame", "View", "Previous slice", (",",), "chevron-left",
         repeats=True, starts_group=True),
    Spec("next_frame", "View", "Next slice", (".",), "chevron-right", repeats=True),
    Spec("label_queue", "View", "Label queue", ("Ctrl+1",), starts_group=True),
    Spec("review_queue", "View", "Review queue", ("Ctrl+2",)),
    Spec("overview", "View", "Overview of all items…", ("Ctrl+4",), "table",
         "A table, a grid and a map, to sort, count and relabel.", "Overview"),
    Spec("to_image", "View", "Give the keys to the image", ("Ctrl+3",)),
    Spec("panels", "View", "Hide or show the panels", ("F4",), starts_group=True),
    Spec("reset_panels", "View", "Put the panels back in place"),
    Spec("light", "View", "Light theme", checkable=True),
    Spec("present", "View", "Presentation mode", ("F5",), "presentation",
         "Full screen, with larger text and outlines, and no name or path.", "Present",
         checkable=True),
    Spec("figure", "View", "Save the view as a figure…", ("Ctrl+Shift+S",), "camera-outline",
         "With its legend and scale bar."),

    Spec("quick_fit", "Learning", "Follow my strokes", ("Shift+F",), "lightning-bolt-outline",
         "After each stroke, the prediction is redrawn wherever you have not painted. "
         "Turn it off to hold the outline still while you touch it up.", "Follow", checkable=True),
    Spec("pause", "Learning", "Pause learning", ("Ctrl+P",), "pause",
         "The item on screen still gets its prediction.", "Pause", checkable=True),
    Spec("train", "Learning", "Learn for two more minutes", (), "play",
         "Go on learning from the labels that there are.", "Learn longer"),
    Spec("versions", "Learning", "Model versions…", (), "history",
         "See every version, and go back to any.", "Versions"),
    Spec("compare", "Learning", "Before and after…", ("Ctrl+D",), "compare",
         "The model as it was when the study was opened, beside the one in use.", "Compare…"),
    Spec("costs", "Learning", "Costs of mistakes…", (), "scale-unbalanced",
         "Say which mistakes matter most.", "Costs", starts_group=True),
    Spec("network", "Learning", "Pretrained network…", (), "",
         "Choose or download the network that the model builds on.", "Network"),
    Spec("save_model", "Learning", "Save the model as a file…", (), "content-save-outline",
         "To start another study with. It holds no image and no label.", starts_group=True),
    Spec("starter_card", "Learning", "About the starter model"),

    Spec("trust", "Trust", "How far the model can be trusted…", ("Ctrl+T",), "shield-check-outline",
         "Its accuracy and its doubt, on items that it never learned from.", "Trust"),
    Spec("checks", "Trust", "Answer random checks", (), "",
         "Your blind answers measure the model. They do not teach it.", "More checks"),
    Spec("guarantee", "Trust", "Leave the rest to the model…", (), "",
         "Spot checks find the items that need no review.", "Spot checks…"),
    Spec("suspects", "Trust", "Find labels that the model disputes", (), "",
         "Models that never saw a label are asked about it."),
    Spec("card", "Trust", "The model’s card…", (), "card-text-outline", starts_group=True),
    Spec("report", "Trust", "Save a report…", (), "file-document-outline"),

    Spec("share", "Team", "Share this study…", (), "share-variant-outline",
         "Let people whom you invite work on it from their own computers."),
    Spec("stop_sharing", "Team", "Stop sharing"),
    Spec("team", "Team", "Members and progress…", ("Ctrl+Shift+T",), "account-multiple-outline",
         "Invite people, and see who has done what.", starts_group=True),
    Spec("assign", "Team", "Assign items…", help="Give a member some that the queue lists."),
    Spec("join", "Team", "Join a team…", (), "account-multiple-plus-outline",
         "With an invitation from the study’s owner.", "Join a team", starts_group=True),
    Spec("leave_team", "Team", "Leave this team…"),

    Spec("demo", "Demo", "Try the demo", (), "microscope"),
    *(Spec(f"demo_{key}", "Demo", demo.title, help=demo.about,
           starts_group=key in (DEFAULT_DEMO, "colon"))
      for key, demo in DEMOS.items()),
    Spec("tour", "Demo", "Take the guided tour", ("Shift+F5",), starts_group=True,
         help="Of the open study, on the full screen. It changes only a demo.",
         short="Take the tour"),
    Spec("reset_demo", "Demo", "Reset this demo", (), "restart",
         "All that was done in it is deleted. No other study is touched.", "Reset"),

    Spec("keys", "Help", "Keys…", ("?", "F1"), "keyboard-outline"),
    Spec("device", "Help", "Processor or graphics card…", help="Choose where the model runs."),
    Spec("doctor", "Help", "Check this computer…"),
    Spec("about", "Help", "About Dubito"),
)
# fmt: on
SPEC_OF = {spec.id: spec for spec in SPECS}
PAINTING_TOOLS = "brush", "eraser", "polygon", "wand", "fill", "click"
REDRAWING_TOOLS = "split", "merge"
OBJECT_TOOLS = "reclassify", "delete", *REDRAWING_TOOLS
TISSUE_BRUSHES = "paint_tumour", "paint_other"
CASE_TOOLS = "correct", "ignore", *TISSUE_BRUSHES, "include", "exclude", "hotspot"
LINE_TOOLS = "ruler", "arrow"
VIEWING_TOOLS = "pan", "window", *LINE_TOOLS
_ONLY_FOR_MASKS = {
    *(*PAINTING_TOOLS, *OBJECT_TOOLS, "spare", "cancel", "doubt"),
    *("smaller", "larger", "rest_background", "newer", "hide_class", "by_object"),
    *("class_0", "strokes", "whole", "quick_fit", "starter_card", "labelling", "scoring"),
}
_ONLY_FOR_STAINING = {"intensity", "quantity", "nucleus", "cytoplasm", "membrane"}
_ONLY_FOR_IMAGES = {
    *("gallery", "costs", "network", "pick_next", "pick_previous", *_ONLY_FOR_STAINING),
    *(f"class_{k}" for k in range(10, len(CLASS_KEYS) + 1)),
}


_ONLY_FOR_CASES = {
    *("side_by_side", "link", "swap", "align"),
    *(spec.id for spec in SPECS if spec.menu == "Case"),
    *(*CASE_TOOLS, "import_regions", "cores", "view_dab", "view_haematoxylin", "by_grade"),
    "doubtful_field",
}
_NOT_FOR_CASES = {
    *(spec.id for spec in SPECS if spec.menu in ("Class", "Answer", "Learning", "Trust")),
    *(*PAINTING_TOOLS, "reclassify", "delete"),
    *("spare", "rest_background", "newer", "by_object"),
    *("import_folder", "import_files", "whole", "previous_frame", "next_frame"),
    *("label_queue", "review_queue", "assign"),
}


NAMING = {
    *("read_names", "slide_patient"),
    *("arrow", "edit_note", "edit_guidelines", "example"),
    *(spec.id for spec in SPECS if spec.menu == "Team"),
    *(spec.id for spec in SPECS if spec.menu == "Study" and spec.id not in ("close", "quit")),
    *("history", "agreement", "save_model", "report", "network", "costs", "doctor"),
    *("sign", "refer", "results", "case_report", "send_back", "reply", "dismiss"),
}
"""These show names or folders, and are left out of a presentation."""


def specs_for(settings: Settings, is_scoring: bool = False) -> list[Spec]:
    if is_scoring:
        return [spec for spec in SPECS if spec.id not in _NOT_FOR_CASES]
    left_out = _ONLY_FOR_IMAGES if settings.spec.has_outlines else _ONLY_FOR_MASKS
    left_out = left_out if settings.staining else left_out | _ONLY_FOR_STAINING
    left_out = left_out | {"empty"} if settings.exclusive else left_out
    return [spec for spec in SPECS if spec.id not in left_out | _ONLY_FOR_CASES]
