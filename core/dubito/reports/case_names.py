"""What reports and tables call patients, slides and the things that people have typed."""

from typing import Protocol

from dubito.study.cases.slides import Slide


class CaseNames(Protocol):
    uses_pseudonyms: bool

    def patient_of(self, slide: Slide) -> str: ...

    def slide(self, slide: Slide) -> str: ...

    def core_of(self, slide: Slide) -> str: ...

    def region(self, name: str, number: int) -> str: ...

    def typed(self, words: str) -> str: ...
