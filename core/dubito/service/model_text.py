"""How a model version sees images, in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dubito.images.channel_choice import AUTO
from dubito.study.options import Training
from dubito.study.vocabulary import Outcome

if TYPE_CHECKING:
    from dubito.service.session import Session
    from dubito.study.records import Version

HAND_CRAFTED = "The model uses hand-crafted features only, which is less accurate."
TRAININGS = {
    Training.PLAIN: ("Plain", "every label counts the same"),
    Training.WEIGHTED: ("Class-weighted", "rare classes count as much as common ones"),
    Training.CALIBRATED: ("Loss-calibrated", "it leans towards the decisions that cost least"),
    Training.KUKAR: ("Cost-sensitive", "the costs are built into its answers (Kukar’s loss)"),
}


@dataclass(frozen=True)
class ModelDescription:
    short: str
    full: str
    """A line for each choice, with where the choice came from."""


def describe_model(session: "Session", version: "Version") -> ModelDescription:
    describe = _of_backbone if session.settings.spec.has_backbone else _of_preprocessing
    phrases, sentences = describe(session, version)
    return ModelDescription(", ".join(phrases), "\n".join(sentences))


def _of_backbone(session: "Session", version: "Version") -> tuple[list[str], list[str]]:
    config = version.config
    key, objective = config["sight"]["backbone"], config["aim"]
    phrases, sentences = ["Hand-crafted features only"], [HAND_CRAFTED]
    if key:
        from dubito.service.options import backbone_title_of  # The commands' help loads this file.

        title = backbone_title_of(session, version.id)
        if config["tuned_for"]:
            title += ", fine-tuned"
        phrases, sentences = [title], [f"The model uses {title}, with hand-crafted features."]
    if objective["training"] != Training.PLAIN:
        name, meaning = TRAININGS[objective["training"]]
        phrases.append(f"{name.lower()} training")
        sentences.append(f"Its training: {meaning}.")
    if count := version.figures.provisional_labels:
        phrases.append(f"provisional, from {count:,} labels")
        sentences.append(
            f"It is provisional. It learned from {count:,} labels while the other images were "
            "still to be read."
        )
    if objective["ordered"]:
        sentences.append("It takes the classes as grades, mildest first.")
    return phrases, sentences


def _of_preprocessing(session: "Session", version: "Version") -> tuple[list[str], list[str]]:
    settings, choices = session.settings, _preprocessing_choices(version)
    by_file = "separate" in settings.preparation and "smallest_object" in settings.preparation
    fixed = "as its file says" if by_file else f"the {settings.preset} preset"
    free = "the starter" if version.outcome is Outcome.STARTER else "chosen from your labels"
    phrases = [phrase for phrase, _ in choices.values()]
    sentences = [
        f"The model {sentence} ({fixed if key in settings.preparation else free})."
        for key, (_, sentence) in choices.items()
    ]
    if (channel := version.config.get("nuclear_channel")) not in (None, AUTO):
        phrases.append(f"channel “{channel}”")
        sentences.append(f"In fluorescence it finds nuclei in the channel “{channel}”, as chosen.")
    if markers := version.config.get("markers"):
        names = ", ".join(f"“{marker['name']}”" for marker in markers if marker["name"])
        sentences.append(f"To tell your classes apart it reads {names or 'the other channels'}.")
    return phrases, sentences


def _preprocessing_choices(version: "Version") -> dict[str, tuple[str, str]]:
    """For each choice that was made, a few words and a sentence."""
    made = version.config["preparation"]
    if made["whole_side"]:
        scale = "whole_side", "Whole image", "takes in each image whole, at low detail"
    elif made["shrink"] > 1:
        scale = (
            "shrink",
            f"1/{made['shrink']} scale",
            f"looks at 1/{made['shrink']} of the working scale",
        )
    else:
        scale = "shrink", "Full detail", "looks at every pixel of the working scale"
    said = {scale[0]: scale[1:]}
    said["keep_colours"] = (
        ("true colours", "takes colours as they are, and evens out the contrast of grey images")
        if made["keep_colours"] and made["vary_stains"]
        else ("contrast evened", "evens out each image’s brightness and contrast")
    )
    said["mirror"] = (
        ("any way up", "also learns from turned and mirrored copies")
        if made["mirror"]
        else ("never mirrored", "never learns from mirrored copies, so left stays left")
    )
    if made["vary_stains"]:
        said["vary_stains"] = "stains varied", "also learns from stronger and weaker staining"
    if made["separate"]:
        said["separate"] = "objects parted", "parts objects that touch"
    return said
