"""What a person is told about scales that come from nuclei, or that nuclei speak against."""

from collections import Counter
from dataclasses import dataclass, field

from dubito.study.records import ImageScale

_MAX_NAMED = 3


def resizing(scale: ImageScale) -> str:
    """How the model sees an image whose scale is estimated."""
    if scale.downsample == 1:
        return "as it is"
    if scale.downsample < 1:
        return f"enlarged {1 / scale.downsample:g} times"
    return f"reduced {scale.downsample:g} times"


def estimate(scale: ImageScale) -> str:
    """Empty unless the scale is estimated."""
    if not scale.is_estimated:
        return ""
    return (
        f"Its nuclei are about {scale.nuclear_diameter:.0f} pixels across, so the model sees it "
        f"{resizing(scale)}."
    )


def doubt(scale: ImageScale) -> str:
    """Empty unless the file's scale was set aside, or a typed one looks wrong."""
    if scale.is_doubtful and scale.mpp and scale.nuclear_diameter:
        return (
            f"The scale that was typed in looks wrong: at {_rounded(scale.mpp)} µm per pixel the "
            f"nuclei would be {_rounded(scale.mpp * scale.nuclear_diameter)} µm across."
        )
    if scale.rejected_mpp is None:
        return ""
    reason = "no microscope gives that"
    if scale.nuclear_diameter:
        across = _rounded(scale.rejected_mpp * scale.nuclear_diameter)
        reason = f"the nuclei would be {across} µm across"
    return (
        f"The file’s scale of {_rounded(scale.rejected_mpp)} µm per pixel is not used, because "
        f"{reason}."
    )


def _rounded(value: float) -> str:
    """To three figures, and never with an exponent."""
    return f"{float(f'{value:.3g}'):,.9f}".rstrip("0").rstrip(".")


@dataclass
class ScaleNotes:
    """Of many images, by name, those about whose scale there is something to say."""

    resized: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    max_named: int | None = None
    unnamed: Counter[str] = field(default_factory=Counter)
    """How many more of each kind there are, once its list has `max_named`."""

    def add(self, name: str, scale: ImageScale) -> None:
        if scale.is_estimated and scale.downsample != 1:
            self._note("resized", name)
        if scale.rejected_mpp is not None:
            self._note("rejected", name)
        if scale.is_doubtful:
            self._note("doubtful", name)

    def warnings(self) -> list[str]:
        return self._sentences(
            rejected="The scale stated in {} cannot be right for nuclei, and is not used.",
            doubtful="The scale that you gave looks wrong for the nuclei in {}.",
        )

    def sentences(self) -> list[str]:
        resized = "Going by the size of the nuclei, the model sees a resized copy of {}."
        return self.warnings() + self._sentences(resized=resized)

    def _note(self, kind: str, name: str) -> None:
        if len(names := getattr(self, kind)) == self.max_named:
            self.unnamed[kind] += 1
        else:
            names.append(name)

    def _sentences(self, **texts: str) -> list[str]:
        return [
            text.format(_listed(names, len(names) + self.unnamed[kind]))
            for kind, text in texts.items()
            if (names := getattr(self, kind))
        ]


def _listed(names: list[str], count: int) -> str:
    quoted = [f"“{name}”" for name in names]
    if count > _MAX_NAMED:
        return f"{count:,} images, such as {quoted[0]}"
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
