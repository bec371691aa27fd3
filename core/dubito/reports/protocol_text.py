"""A scoring protocol in words."""

from dubito.quantify.protocol import Compartment, Role, Score, ScoringProtocol

NO_MARKER = "No marker named"
COMPARTMENTS = {Compartment.NUCLEUS: "Nuclei", Compartment.MEMBRANE: "Cell membranes"}
SCORES = {
    Score.INDEX: "Percentage positive",
    Score.HOTSPOT: "Hotspot",
    Score.H_SCORE: "H-score",
    Score.ALLRED: "Allred",
    Score.HER2: "HER2 score",
}
ROLES = {
    Role.NEGATIVE: "Negative tumour cells",
    Role.POSITIVE: "Positive tumour cells",
    Role.COUNTED: "Tumour cells, graded by stain",
    Role.IGNORED: "Not counted",
}


def cut_offs(protocol: ScoringProtocol) -> str:
    return "; ".join(f"{cut_off:g}" for cut_off in protocol.cut_offs)


def thresholds(protocol: ScoringProtocol) -> str:
    return " ".join("auto" if value is None else f"{value:g}" for value in protocol.thresholds)
