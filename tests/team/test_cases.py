"""Scoring one case from several laptops: corrections, regions, audits, referrals and signatures."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import box

from dubito.errors import DubitoError, NotAllowedError, OfflineError
from dubito.service.cases import gestures, signing
from dubito.service.cases.auditing import open_audit
from dubito.service.cases.editing import SlideEditor
from dubito.service.cases.protocol import set_marker_thresholds, set_slide_thresholds
from dubito.service.cases.referrals import dismiss_answers, refer, reply_to_referral
from dubito.service.cases.signing import Decision, Signature
from dubito.service.cases.tumour import teaching_state
from dubito.service.cases.worklist import GradualWorklist, entry_of, list_cases
from dubito.service.news import Refused, SlidesChanged
from dubito.service.use_case import USE_CASES
from dubito.study.vocabulary import MessageKind, TeamRole
from dubito.team import wire
from dubito.team.transport import Transport
from tests.support.audits import answer_truly
from tests.support.ki67 import section, truth
from tests.support.team import Team, until

ACCEPTED = Signature(Decision.ACCEPTED, "A false name")


@pytest.fixture
def team(counted_folder, tmp_path):
    with Team(counted_folder, tmp_path / "laptops") as shared:
        yield shared


@pytest.fixture
def answers(monkeypatch):
    """All that the server answers, unpacked, with the name of each call."""
    heard, post = [], Transport.post

    def listen(transport, name, *rest):
        answer = post(transport, name, *rest)
        heard.append((name, bytes(wire.imagecodecs.zstd_decode(answer[8:]))))
        return answer

    monkeypatch.setattr(Transport, "post", listen)
    return heard


def opened(session, slide_id=1):
    """It loads the slide again only when it is told to."""
    editor = SlideEditor(session, "A false name", lambda _: None)
    editor.current.select(slide_id)
    editor.current.reload()
    return editor


def reviewers(team, slide_id=1, network=None):
    a, b = team.join("A", TeamRole.REVIEWER, network), team.join("B", TeamRole.REVIEWER)
    return opened(a, slide_id), opened(b, slide_id)


def flip(editor, number):
    cells = section("low").cells
    editor.flip(editor.current.scored.nucleus_at(*cells[cells[:, 2] == 1][number, :2]))


def send(*editors):
    for editor in editors:
        assert editor.current.session.wait_until_sent(20)


def catch_up(*editors):
    send(*editors)
    for editor in editors:
        editor.current.reload()


def gained(editor):
    return editor.current.scored.score.whole.positive - truth("low")[1]


def refusal(editor):
    heard = editor.current.session.heard
    return until(lambda: next((news.reason for news in heard if isinstance(news, Refused)), ""))


def listed(editor):
    worklist = GradualWorklist(editor.current.session, editor.current)
    return worklist.ranked(worklist.mended(worklist.stored()))


def sign(editor, signature=ACCEPTED):
    signing.sign(editor.current.session, signing.result_to_sign(editor.current), signature)


def test_a_laptop_scores_as_the_workstation_does_and_is_sent_each_nucleus_once(team, answers):
    a = opened(team.join("A", TeamRole.REVIEWER))
    first = len(answers)
    for number in range(100, 106):
        flip(a, number)
    a.add_nucleus(a.outline_nucleus(762, 4))
    a.add_region(box(0, 0, 30, 30), includes=False)
    a.paint(box(600, 600, 700, 700), is_tumour=False)
    a.place_hotspot((300, 300))
    set_slide_thresholds(a.current.session, 1, (0.2, 0.4, 0.6))
    catch_up(a)
    own = opened(team.session).current.scored
    assert a.current.scored.score == own.score and own.score.corrections == 7
    assert a.current.scored.nuclei().tobytes() == own.nuclei().tobytes()
    assert "counted_fields" not in dict(answers[first:])
    assert teaching_state(a.current) == teaching_state(opened(team.session).current)
    assert [e.score for e in listed(a)] == [e.score for e in list_cases(team.session)]

    fields = a.current.scored.fields
    a.current.reload()
    assert a.current.scored.fields == fields and len(answers[-1][1]) < 5000

    sign(a)
    signed = opened(a.current.session).current
    assert signed.scored.nuclei().tobytes() == own.nuclei().tobytes()
    assert signed.results[-1].signature.rater == "A"
    assert not any(bytes(team.session.folder.parent) in answer for _, answer in answers)
    deeds = {(deed.name, deed.words, deed.slide_id) for deed in team.study.activity.latest(50)}
    assert deeds >= {("A", "corrected nuclei", 1), ("A", "signed a case", 1)}


def test_undo_takes_back_only_ones_own_corrections(team):
    a, b = reviewers(team)
    flip(a, 100)
    send(a)
    flip(b, 101)
    loading = b.current.prepare_loading()()
    flip(b, 102)
    b.current.take(loading)
    assert gained(b) == 3
    until(lambda: SlidesChanged((1,)) in a.current.session.heard)
    catch_up(b, a)

    theirs = [correction.key for correction in a.current.scorer.corrections[1:]]
    gestures.take_back_corrections(a.current.session, 1, theirs, "B")
    a.undo()
    assert gained(a) == 2 and not a.can_undo
    catch_up(a, b)
    assert [correction.key for correction in b.current.scorer.corrections] == theirs


def test_regions_and_strokes_made_on_an_older_state_are_merged_or_refused(team):
    a, b = reviewers(team)
    for editor, x in ((a, 0), (b, 300)):
        editor.add_region(box(x, 0, x + 100, 100), includes=False)
        editor.paint(box(x, 200, x + 100, 300), is_tumour=False)
        send(editor)
    assert [region.name for region in team.study.slides.regions(1)] == ["Excluded", "Excluded 2"]
    assert team.study.slides.get(1).strokes.other.area == 20_000
    b.undo()
    b.undo()
    catch_up(b, a)
    assert [region.geometry for region in b.current.drawn] == [box(0, 0, 100, 100)]
    assert b.strokes.other.equals(box(0, 200, 100, 300))

    b.cut_hole(box(10, 10, 20, 20), includes=False)
    send(b)
    a.cut_hole(box(50, 50, 80, 80), includes=False)
    assert "Somebody else has changed the region “Excluded”" in refusal(a)
    catch_up(a)
    assert a.current.drawn[0].geometry.area == 9900
    with pytest.raises(DubitoError, match="Somebody else"):
        a.undo()
    a.undo()
    assert not a.strokes.is_painted


def test_work_without_a_connection_shows_at_once_and_is_stored_later(team):
    a, b = reviewers(team, network=(network := team.network()))
    area = a.current.scored.score.whole.area_px
    network.set_down(True)
    until(lambda: not a.current.session.link_state.is_online)
    flip(a, 100)
    a.add_region(box(0, 0, 10, 10), includes=False)
    a.current.reload()
    assert gained(a) == 1 and a.current.scored.score.whole.area_px == pytest.approx(area - 100)
    with pytest.raises(OfflineError):
        sign(a)

    flip(b, 101)
    network.set_down(False)
    catch_up(a, b)
    assert gained(a) == gained(b) == 2 and len(b.current.drawn) == 1

    sign(b)
    flip(a, 102)
    assert refusal(a) == "“low.svs” is signed, by “B”. Amend it to change it."
    signing.amend(b.current.session, 1, "Another look")
    catch_up(a)
    assert gained(a) == 2 and not a.can_undo


def test_a_stale_signature_is_refused_with_its_cause(team):
    a, b = reviewers(team)
    own = Signature(Decision.OVERRIDDEN, "A", "By eye", 7)
    causes = {
        "“B” corrected nuclei": lambda: (flip(b, 100), send(b)),
        "thresholds or protocol": lambda: set_marker_thresholds(team.session, "", (0.2, 0.5, 0.7)),
        "is signed, by “B”": lambda: sign(b),
    }
    for cause, change in causes.items():
        unsigned = signing.result_to_sign(a.current)
        change()
        for signature in (own, ACCEPTED):
            with pytest.raises(DubitoError, match=cause):
                signing.sign(a.current.session, unsigned, signature)
    assert [result.signature.rater for result in team.study.results.of(1)] == ["B"]


def test_an_audit_goes_on_without_a_connection_under_the_members_name(team):
    laptop = team.join("A", TeamRole.REVIEWER, network := team.network())
    audit = open_audit(laptop, 3)
    assert np.array_equal(audit.picture(0)[0], open_audit(team.session, 3).picture(0)[0])
    network.set_down(True)
    answer_truly(audit, 10, "A false name")
    network.set_down(False)
    assert laptop.wait_until_sent(20)
    stored = entry_of(list_cases(team.session), 3).score.audit
    assert stored == replace(audit.progress.index, raters=("A",))


def test_both_are_told_when_one_overrules_the_other_on_a_nucleus_or_a_frame(team):
    def told(editor):
        return [entry.message.text for entry in listed(editor) if entry.message]

    a, b = reviewers(team)
    flip(a, 0)
    send(a)
    flip(b, 0)  # B has not seen it, and agrees.
    catch_up(a, b)
    assert told(a) == told(b) == []
    flip(b, 0)
    catch_up(a, b)
    assert "“B” has changed a nucleus" in told(a)[0] and "that “A” had corrected" in told(b)[0]
    dismiss_answers(a.current.session, [1], listed(a)[0].message.id)
    assert told(a) == []

    first, second = (open_audit(editor.current.session, 3) for editor in (a, b))
    first.answer(0, first.cells(0), "A")
    send(a)
    second.answer(0, second.cells(0), "B")
    send(b)
    assert told(a) == []
    first.answer(0, first.cells(0)[1:], "A")
    send(a)
    assert "otherwise than “B”" in told(a)[0] and any("“A” has answered" in t for t in told(b))


def test_a_referral_heads_its_recipients_list_and_the_answer_comes_back(team):
    a, b = reviewers(team, 3)
    c = opened(team.join("C", TeamRole.REVIEWER))
    asker = a.current.session
    refer(asker, 1, "A", "For C", "C")
    refer(asker, 3, "A", "Is this tumour?", "B")
    assert [(e.slide.id, e.message.text) for e in listed(b) if e.message] == [
        (listed(b)[0].slide.id, "Is this tumour?")
    ]
    assert listed(c)[0].message.slide_id == 1 and not any(e.message for e in listed(a))

    reply_to_referral(b.current.session, 3, "A false name", "Lymphocytes")
    said = (first := listed(a)[0]).message
    assert (said.kind, said.sender, said.text) == (MessageKind.ANSWER, "B", "Lymphocytes")
    assert first.question is None and first.is_open and not any(e.message for e in listed(b))
    dismiss_answers(asker, [3], said.id)

    sign(c, Signature(Decision.OVERRIDDEN, "C", "Pale edge", 7))
    (answered,) = (entry for entry in listed(a) if entry.message)
    assert answered.is_signed and listed(a)[0] == answered
    assert answered.message.text == "I have signed it: 7%, overridden. Pale edge"


def test_an_annotator_has_no_use_case_of_scoring_and_odd_gestures_are_refused(team):
    of_cases = [c for c in USE_CASES.values() if ".cases." in c.function.__module__]
    assert {use_case.role for use_case in of_cases} == {TeamRole.REVIEWER}
    with pytest.raises(NotAllowedError):
        opened(team.join("A"))
    editor = opened(team.join("B", TeamRole.REVIEWER))
    flip(editor, 100)
    odd = replace(editor.current.scorer.corrections[0], nucleus=np.zeros(1))
    gestures.add_corrections(editor.current.session, 1, [odd], "B")
    assert "measured nuclei" in refusal(editor) and len(team.study.corrections.of(1)) == 1
