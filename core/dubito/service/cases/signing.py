"""Signing a case, which accepts or overrides its count; referring it; and amending a signed one."""

from dataclasses import dataclass

from dubito.errors import DubitoError
from dubito.quantify.scored_case import ScoredCase
from dubito.reports import case_text
from dubito.service.cases.current_case import Case, CurrentCase
from dubito.service.session import Session
from dubito.study.cases.signed_results import Decision, Result, Signature

__all__ = ["Decision", "Result", "Signature"]


@dataclass(frozen=True)
class UnsignedResult:
    """What the signer is shown. Just this is signed, though counting may go on meanwhile."""

    case: Case
    scored: ScoredCase
    cut_offs: tuple[float, ...]
    caveats: list[str]


def result_to_sign(current: CurrentCase) -> UnsignedResult:
    case, scorer = current.require_unsigned()
    caveats = case_text.caveats(scorer.scored_case.score, current.cut_offs)
    if current.results:
        caveats.append(f"It replaces the signed result: {case_text.outcome(current.results[-1])}.")
    return UnsignedResult(case, scorer.scored_case, current.cut_offs, caveats)


def sign(session: Session, unsigned: UnsignedResult, signature: Signature) -> None:
    session.study.results.sign(unsigned.case.id, unsigned.scored, signature, unsigned.cut_offs)


def refer(session: Session, case_id: int, rater: str, question: str) -> None:
    """The question shows with the case until it is signed."""
    session.study.cases.refer(case_id, f"{rater}: {question.strip() or 'Please have a look.'}")


def amend(session: Session, case_id: int, reason: str) -> None:
    """The signed result stands until the case is signed again."""
    thresholds = _signed_result(session, case_id).score.basis.thresholds
    session.study.cases.amend(case_id, reason, thresholds)


def give_up_amending(session: Session, case_id: int) -> None:
    """All that was changed since the case was opened again is undone."""
    signed = session.study.results.scored_case(_signed_result(session, case_id))
    session.study.cases.give_up_amending(case_id, signed.regions)


def _signed_result(session: Session, case_id: int) -> Result:
    if not (results := session.study.results.of(case_id)):
        raise DubitoError("This case has not been signed.")
    return results[-1]
