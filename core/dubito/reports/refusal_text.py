"""Why a slide is not graded, in words."""

from dubito.quantify.stain_site import Refusal

WHY = {
    Refusal.NOT_DAB: "Its colours are not those of haematoxylin and DAB, so it is not graded.",
    Refusal.NOT_NUCLEAR: "The DAB lies on membranes or in the cytoplasm, and not in the nuclei, so "
    "a nuclear protocol does not grade it.",
    Refusal.NUCLEAR: "The DAB lies in the nuclei, and not on membranes, so a membrane protocol "
    "does not grade it.",
}
OVERRULED = {
    Refusal.NOT_DAB: "A person had it graded, although its colours do not look like DAB.",
    Refusal.NOT_NUCLEAR: "A person had it graded, although its DAB seems not to be nuclear.",
    Refusal.NUCLEAR: "A person had it graded, although its DAB seems to be nuclear.",
}
