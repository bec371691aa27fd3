"""The cases' reports as files: one for each patient, and one for each slide that has none."""

from collections import defaultdict
from collections.abc import Sequence

from dubito.exchange.exports.naming import Naming
from dubito.exchange.names import safe_stems
from dubito.scoring.pools import by_pool
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import Case
from dubito.study.cases.slides import Slide
from dubito.study.study import Study


class CaseReports:
    def __init__(self, study: Study, naming: Naming, loader: SlideLoader) -> None:
        self._study, self._naming, self._loader = study, naming, loader
        self._missing: dict[str, list[Slide]] = defaultdict(list)
        for slide in study.slides.missing():
            self._missing[slide.patient] += [slide] * bool(slide.patient)

    def file_names(self, cases: Sequence[Case]) -> list[str]:
        slides, naming = [case.pools[0].slide for case in cases], self._naming
        wanted = [naming.patient_of(slide) or naming.stem_of(slide) for slide in slides]
        return [f"{stem}.pdf" for stem in safe_stems(wanted)]

    def pdf(self, case: Case) -> bytes:
        from dubito.reports.case_report import case_report

        missing = by_pool(self._missing[case.patient])
        return case_report(self._study, self._loader, case, self._naming, missing)
