"""An array's cores with their names and patients, as they are shown before they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from dubito.errors import DubitoError
from dubito.quantify.microarray.cores import Core, Donor, grid_shape
from dubito.quantify.microarray.edits import lines_with_tissue
from dubito.quantify.microarray.naming import GridNaming, named
from dubito.quantify.microarray.plans import ArrayPlan, better_naming, planned


@dataclass(frozen=True)
class ArrayLayout:
    found: Sequence[Core]
    naming: GridNaming = field(default_factory=GridNaming)
    known: Mapping[str, Donor] = field(default_factory=dict)
    """The donors that the study has already, by name. A plan takes their place."""
    plan: ArrayPlan | None = None
    marker: str = ""
    """For the cores that the plan gives none. If it is empty, they keep theirs."""

    @property
    def cores(self) -> list[Core]:
        return self._laid_out[0]

    @cached_property
    def donors(self) -> Mapping[str, Donor]:
        """For every core, by its name."""
        found = {}
        for core in self.cores:
            known = self.known.get(core.name, Donor())
            given = Donor(known.patient)
            if self.plan is not None and core.place is not None:
                given = self._laid_out[1].get(core.name, Donor())
            found[core.name] = Donor(given.patient, given.marker or self.marker or known.marker)
        return found

    @property
    def misfit(self) -> str:
        """Why its plan does not fit. It then cannot be stored."""
        return self._laid_out[2]

    @cached_property
    def seems_turned(self) -> bool:
        """Whether its plan's blanks fit the tissue much better another way round."""
        return bool(self.plan and better_naming(self.found, self.naming, self.plan))

    @property
    def has_empty_lines(self) -> bool:
        return tuple(map(len, lines_with_tissue(self.cores))) != grid_shape(self.cores)

    def with_cores(self, cores: Sequence[Core]) -> "ArrayLayout":
        return replace(self, found=cores)

    def with_plan(self, plan: ArrayPlan) -> "ArrayLayout":
        return replace(self, plan=plan, naming=plan.applied_to(self.naming))

    @cached_property
    def _laid_out(self) -> tuple[list[Core], Mapping[str, Donor], str]:
        if self.plan is None:
            return named(self.found, self.naming), {}, ""
        try:
            cores, donors = planned(self.found, self.naming, self.plan)
        except DubitoError as error:
            return named(self.found, self.naming), {}, str(error)
        return cores, donors, ""
