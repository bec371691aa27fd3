"""While presenting, no name of a file, study or person shows, nor an image that may bear one."""

import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dubito.images.identity import ImageFile
    from dubito.service.cases.current_slide import Slide
    from dubito.study.records import Item

WITHHELD = "It may have a name burned into its pixels, so it stays hidden while you present."
_QUOTED = re.compile(r"“(.*?)”", re.DOTALL)
_NESTED = re.compile(r"“[^”]*“|”[^“]*”")
_OUTERMOST = re.compile(r"“(.*)”", re.DOTALL)


class PrivacyMode:
    def __init__(self) -> None:
        self.is_on = False
        self._patients: dict[str, int] = {}
        self.harmless: Collection[str] = ()
        """What may stand in quotes: the names of classes."""
        self.may_show_name: Callable[[ImageFile], bool] = lambda file: False
        """Whether a name may be burned into its pixels. The open study knows."""

    def withholds(self, file: "ImageFile") -> bool:
        return self.is_on and self.may_show_name(file)

    def name(self, shown: "Item | Slide") -> str:
        own = shown.image.name
        return shown.name.replace(own, f"Image {shown.image.id}", 1) if self.is_on else shown.name

    def patient(self, slide: "Slide") -> str:
        """While presenting, patients are numbered in the order in which they show."""
        if not (self.is_on and slide.patient):
            return slide.patient
        return f"Case {self._patients.setdefault(slide.patient, len(self._patients) + 1)}"

    def title(self, slide: "Slide") -> str:
        """Of its pool."""
        return " · ".join(
            filter(None, (self.patient(slide) or self.name(slide), slide.assignment.label()))
        )

    def masked(self, words: str) -> str:
        """Messages put every name, path and comment in quotes."""
        if not self.is_on:
            return words
        quotes = _OUTERMOST if _NESTED.search(words) else _QUOTED
        return quotes.sub(lambda quoted: quoted[0] if quoted[1] in self.harmless else "“…”", words)


PRIVACY_MODE = PrivacyMode()
