"""The markers that Dubito knows, with the protocol that each starts from."""

import re

from dubito.errors import DubitoError
from dubito.quantify.protocol import (
    MEMBRANE_THRESHOLDS,
    SCORES_OF,
    Compartment,
    Score,
    ScoringProtocol,
)
from dubito.text import folded

MAX_MARKER_LETTERS = 40

_RECEPTOR = Score.INDEX, Score.ALLRED, Score.H_SCORE
STANDARD_PROTOCOLS = {
    "Ki-67": ScoringProtocol(scores=(Score.INDEX, Score.HOTSPOT), cut_offs=(20,)),
    "ER": ScoringProtocol(scores=_RECEPTOR, cut_offs=(1, 10), least_nuclei=100),
    "PR": ScoringProtocol(scores=_RECEPTOR, cut_offs=(1,), least_nuclei=100),
    "HER2": ScoringProtocol(
        compartment=Compartment.MEMBRANE,
        scores=(Score.HER2,),
        thresholds=MEMBRANE_THRESHOLDS,
        least_nuclei=100,
    ),
}
_SPELLINGS = {
    "Ki-67": r"m?ki67|mib1",
    "ER": r"er(alpha|a|\u03b1)?|esr1|o?estrogen(receptor)?",
    "PR": r"pg?r|progesterone?(receptor)?",
    "HER2": r"her2(neu)?|c?erbb2",
}
_CLONES = {
    "Ki-67": r"mib1|309|sp6|mm1|k2",
    "ER": r"sp1|6f11|ep1|1d5",
    "PR": r"(pgr)?(636|1294)|1e2|16|312|sp2",
    "HER2": r"4b5|cb11|a0485|sp3|dg44|herceptest",
}
_OTHER_ASSAY = re.compile(r"ish\b|beta|β|dual|double|control|ctr?l|neg|pos|isotype")


def known_marker(words: str) -> str | None:
    """One of `STANDARD_PROTOCOLS`, however it is spelt."""
    bare = _bare(words)
    return next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, bare)), None)


def with_its_antibody(words: str) -> str | None:
    """As laboratories write them: "HER2 (4B5)", "PgR 636" or "anti-Ki67 IHC"."""
    if len(words) > MAX_MARKER_LETTERS or _OTHER_ASSAY.search(folded(words)):
        return None
    bare = _bare(re.sub(r"\(.*\)", "", words))
    for name, form in _SPELLINGS.items():
        if re.fullmatch(f"(anti)?({form})(ihc)?(clone)?({_CLONES[name]})?(ihc)?", bare):
            return name
    return None


def _bare(words: str) -> str:
    return re.sub(r"[\W_]", "", folded(words))


def marker_named(words: str) -> str:
    """The name under which a marker is stored. Empty for none."""
    name = known_marker(words) or with_its_antibody(words) or " ".join(words.split())
    if len(name) > MAX_MARKER_LETTERS:
        raise DubitoError(f"A marker’s name has at most {MAX_MARKER_LETTERS} letters.")
    return name


def standard_protocol(marker: str) -> ScoringProtocol:
    return STANDARD_PROTOCOLS.get(marker, ScoringProtocol())


def scores_offered(marker: str, compartment: Compartment) -> tuple[Score, ...]:
    """Allred is for ER and PR alone, which a slide with no marker may be."""
    has_allred = marker in ("", "ER", "PR")
    return tuple(s for s in SCORES_OF[compartment] if has_allred or s is not Score.ALLRED)
