"""Guarantees on whole studies of whole images."""

import csv
from dataclasses import replace

import pytest

from dubito.editing.findings import PRESENT, UNKNOWN, UNSURE, Presence, by_model, truth_table
from dubito.errors import DubitoError
from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_offer import GuaranteeTerms, offer
from dubito.evaluation.guarantee_outlook import outlook
from dubito.evaluation.guarantee_text import statement
from dubito.evaluation.label_errors import find_suspects
from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.label_tables import import_tables
from dubito.exchange.options import ExportFormat
from dubito.reports.summary import advice
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.session import Session
from dubito.steps import unwatched
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from tests.support.guarantees import (
    answer,
    begun,
    checked,
    contradict,
    covered_ids,
    with_one_finding_left,
)
from tests.support.marked import label_truly, truth
from tests.support.synthetic import write_blobs
from tests.support.training import learn


def listed(study, view):
    return study.queues.review(Filter(view=view))


def of_model(study):
    return [k for k in study.labels.in_force() if k.origin == Origin.MODEL]


@pytest.fixture
def sure(well_taught):
    with Study(well_taught("classify")) as study:
        yield study


@pytest.fixture
def partly(well_taught):
    """The second and third findings are accepted, and the first is left to people."""
    with Study(well_taught("multilabel")) as study:
        with_one_finding_left(study)
        guarantees.accept(study)
        yield study


@pytest.mark.parametrize(("task", "each"), [("classify", 1), ("multilabel", 3)])
def test_accepted_answers_are_the_model_s_and_can_be_taken_back(well_taught, task, each):
    with Study(well_taught(task)) as study:
        attempt, newest = checked(study), study.labels.newest_id()
        before, count = (
            [study.labels.in_force(split) for split in Split],
            attempt.passed[0].unchecked,
        )
        assert "at most 20% are wrong, with 95% confidence" in statement(study).headline
        assert guarantees.accept(study) == each * count == statement(study).accepted
        assert len(of_model(study)) == count > 20
        assert all(tuple(k.class_ids) == truth(k.item_id, each == 1) for k in of_model(study))
        assert [study.labels.in_force(split) for split in Split] == before
        assert study.labels.newest_id() == newest
        assert listed(study, View.ALL) == listed(study, View.LEFT)
        label_truly(study, [corrected := of_model(study)[0].item_id])
        assert guarantees.take_back(study, "test") == each * (count - 1)
        assert not of_model(study) and study.items.get(corrected).revision_id


def test_the_defaults_pass_a_good_model_as_foretold(sure):
    foretold = outlook(offer(sure), GuaranteeTerms())
    assert foretold.can_pass and f"{foretold.checks} spot checks are likely" in foretold.headline
    attempt = checked(sure, None, error=GuaranteeTerms().error)
    assert foretold.spared <= attempt.passed[0].unchecked <= foretold.spared_range[1] + 1


def test_no_result_shows_before_the_last_check(sure):
    label_truly(sure, begun(sure)[1:])
    assert statement(sure).headline == "39 of 40 spot checks are answered."
    for refused in (guarantees.conclude, guarantees.accept):
        with pytest.raises(DubitoError):
            refused(sure)
    with pytest.raises(DubitoError, match="under way"):
        begun(sure, 20)


@pytest.mark.parametrize("how", ["wrong", "skipped", "unsure", "waved through"])
def test_checks_that_do_not_confirm_the_model_give_no_guarantee(sure, how):
    unsure = LabelSubmission(
        dict.fromkeys([1, 2, 3], UNSURE), "test", Origin.DRAWN, SelectionReason.SPOT_CHECK
    )
    for item_id in begun(sure):
        if how == "wrong":
            contradict(sure, [item_id])
        elif how == "skipped":
            sure.notes.add(item_id, Status.SKIPPED, "test")
        elif how == "unsure":
            sure.labels.submit(item_id, unsure)
        else:
            right = dict.fromkeys(truth(item_id, True), replace(UNSURE, presence=Presence.PRESENT))
            sure.labels.submit(item_id, replace(unsure, marks=right, origin=Origin.ACCEPTED))
    assert guarantees.conclude(sure).state is AttemptState.FAILED
    assert "Teach the model more" in statement(sure).details[0]
    with pytest.raises(DubitoError, match="no guarantee"):
        guarantees.accept(sure)


@pytest.mark.parametrize("seen", ["answered", "withdrawn", "skipped"])
def test_each_further_attempt_spends_confidence(sure, seen):
    first = begun(sure)[0]
    if seen == "skipped":
        sure.notes.add(first, Status.SKIPPED, "test")
    else:
        label_truly(sure, [first])
    if seen == "withdrawn":
        sure.labels.withdraw(first, "test")
    assert guarantees.give_up(sure)
    assert checked(sure).plan.risk == 0.025
    assert "92.5% confidence" in statement(sure).headline


def test_an_attempt_that_is_given_up_unseen_spends_nothing(sure):
    begun(sure)
    assert not guarantees.give_up(sure) and not listed(sure, View.CHECKS)
    assert checked(sure).plan.risk == 0.05
    before = statement(sure), listed(sure, View.LEFT)
    begun(sure, 30)
    guarantees.give_up(sure)
    assert (statement(sure), listed(sure, View.LEFT)) == before


def test_a_guarantee_says_when_its_version_or_items_change(sure):
    version_id = checked(sure).plan.version_id
    learn(sure)
    assert "is in use now, and is not covered" in " ".join(statement(sure).details)
    covered = covered_ids(sure)
    label_truly(sure, covered[:1])
    assert "Items that have left it" in " ".join(statement(sure).details)
    guarantees.accept(sure)
    assert sure.labels.history(covered[1])[-1].version_id == version_id
    guarantees.take_back(sure, "test")
    label_truly(sure, covered[3:])
    assert "no longer holds" in statement(sure).headline
    with pytest.raises(DubitoError, match="Too few of its answers are left"):
        guarantees.accept(sure)


def test_found_mistakes_use_up_the_bound_until_they_disprove_it(sure):
    allowed, count = checked(sure).passed[0].most_wrong, guarantees.accept(sure)
    found = covered_ids(sure)[: allowed + 1]
    contradict(sure, found[:1])
    stated = statement(sure)
    assert stated.cut_offs[0].most_wrong == allowed and not stated.warning
    assert f"That uses up 1 of the {allowed} that it allows in all {count}." in " ".join(
        stated.lines
    )
    contradict(sure, found[1:])
    ended = statement(sure)
    assert ended.state is AttemptState.DISPROVED and "disproved" in ended.headline
    assert (ended.acceptable, ended.uncovered) == (0, count - len(found))
    label_truly(sure, found)
    with pytest.raises(DubitoError, match="disproved"):
        guarantees.accept(sure)
    assert guarantees.take_back(sure, "test") == count - len(found)
    assert listed(sure, View.LEFT) == listed(sure, View.ALL) and not statement(sure).uncovered
    assert offer(sure).risk == 0.025


def test_amended_checks_can_disprove_it(sure):
    contradict(sure, checked(sure).plan.check_ids[:15])
    assert "no longer holds" in statement(sure).headline
    assert "15 of 40" in statement(sure).details[0]


def test_an_earlier_guarantee_is_spoken_of_and_can_still_be_disproved(sure):
    checked(sure, 30)
    covered = covered_ids(sure)
    guarantees.accept(sure)
    sure.labels.withdraw_all(covered[:20], "test")
    label_truly(sure, begun(sure, 10, error=0.6, missed=None)[:1])
    with pytest.raises(DubitoError, match="Finish the spot checks"):
        find_suspects(sure)
    guarantees.give_up(sure)
    assert "were accepted" in statement(sure).details[0] and not statement(sure).uncovered
    contradict(sure, covered[20:30])
    assert "has ended" in statement(sure).details[0]
    assert statement(sure).uncovered == len(covered) - 30


def test_a_class_that_the_model_never_finds_stops_a_guarantee(sure):
    label_truly(sure, [k for k in listed(sure, View.ALL) if truth(k, True) == (3,)])
    with pytest.raises(DubitoError, match="finds “blue” in none"):
        begun(sure, 30)
    checked(sure, 30, missed=None)
    assert "no limit on missed positives" in " ".join(statement(sure).details)


def test_unfamiliar_images_are_listed_and_never_covered(sure, tmp_path):
    sure.catalogue.add(write_blobs(tmp_path / "other", 5), split=Split.TRAIN)
    learn(sure)
    foreign = set(range(sure.items.counts().items - 4, sure.items.counts().items + 1))
    assert set(listed(sure, View.UNFAMILIAR)[:5]) == foreign
    checked(sure)
    guarantees.accept(sure)
    assert foreign <= set(listed(sure, View.LEFT))


def answered_in_part(study, item_id):
    editor = WholeImageEditor(Session(study))
    editor.open(study.items.get(item_id))
    assert editor.accepted_ids == {2, 3}
    editor.mark(1, Presence.PRESENT)
    editor.accept("reader")
    assert not editor.has_overruled
    return study.labels.findings(study.items.get(item_id).revision_id)


def test_a_reader_answers_only_the_findings_that_are_left_and_only_those_train(partly):
    item_id, stated = covered_ids(partly)[0], statement(partly)
    assert [k.level is None for k in stated.cut_offs] == [True, False, False]
    assert item_id in listed(partly, View.LEFT) and not stated.acceptable
    findings = answered_in_part(partly, item_id)
    assert truth_table([findings], [1, 2, 3], False).tolist() == [[1, UNKNOWN, UNKNOWN]]
    assert {k for k in (2, 3) if findings[k].presence is Presence.PRESENT} == (
        set(truth(item_id, False)) - {1}
    )
    assert statement(partly).cut_offs == stated.cut_offs
    assert guarantees.take_back(partly, "test") == stated.accepted
    item = partly.items.get(item_id)
    assert (item.status, item.rater) == (Status.REFERRED, "reader")
    assert list(partly.labels.findings(item.revision_id)) == [1]
    assert not guarantees.model_answers(partly)


def test_overruled_findings_disprove_their_cut_off(partly):
    for item_id in covered_ids(partly)[:20]:
        answer(partly, item_id, truth(item_id ^ 2, False))
    assert statement(partly).state is AttemptState.DISPROVED
    assert statement(partly).details[0].startswith("“$green^$”: People have found 20 mistakes")


def test_accepted_findings_stay_the_model_s_through_a_spreadsheet(partly, tmp_path):
    first, second, third = covered_ids(partly)[:3]
    own = answered_in_part(partly, first)
    export_study(partly, ExportFormat.CSV, tmp_path / "out")
    with (path := tmp_path / "out/labels.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {int(row["item"]): row for row in csv.DictReader(file)}
    assert (rows[second]["<b>red</b>"], rows[second]["model_findings"]) == ("n/a", "$green^$|blue")
    assert import_tables(partly, [path], "importer").unchanged == len(rows)
    rows[second]["<b>red</b>"] = "0"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[second])
        writer.writeheader()
        writer.writerows(rows.values())
    partly.labels.withdraw(first, "test")
    assert import_tables(partly, [path], "importer").labels == 2
    labels = {label.item_id: label.findings for label in partly.labels.in_force()}
    assert labels[first] == own and third not in labels
    assert set(labels[second]) - set(by_model(labels[second])) == {1}


def table_of(folder, heading, cells):
    rows = [f"file,{heading}", *(f"m{k:03d}.png,{cell}" for k, cell in cells.items())]
    (path := folder / "table.csv").write_text("\n".join(rows), encoding="utf-8")
    return path


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_commands_warn_of_a_guarantee_in_doubt_and_of_its_end(well_taught, dubito, tmp_path):
    with Study(folder := well_taught("classify")) as study:
        allowed = checked(study, 20).passed[0].most_wrong
        guarantees.accept(study)
        wrong = [(k, study.classes[truth(k + 1, True)[0] - 1].name) for k in covered_ids(study)]

    def imported(count):
        return dubito("import", folder, table_of(tmp_path, "label", dict(wrong[:count]))).err

    assert "guarantee" not in imported(1)
    assert "is in doubt" in imported(allowed - 1)
    assert dubito("guarantee", folder).out.startswith("The guarantee is in doubt")
    assert "are used up" in imported(allowed)
    assert "no longer holds" in dubito("export", folder, "--out", tmp_path / "out").err


def test_found_and_missed_are_counted_among_the_same_answers(sure):
    checked(sure)
    guarantees.accept(sure)
    (cut_off,) = statement(sure).cut_offs
    found = [sum(label.class_ids == [k] for label in of_model(sure)) for k in (1, 2, 3)]
    assert [k.found_in_answers for k in cut_off.missed] == found
    assert f"finds it in {found[0]}. Among all {cut_off.unreviewed} items" in cut_off.lines[0]


def test_a_guarantee_is_advised_only_while_one_could_pass(sure, monkeypatch):
    monkeypatch.setattr("dubito.reports.summary._TOO_FEW_TO_GUARANTEE", 0)
    assert "Leave the rest" in advice(sure, unwatched)
    label_truly(sure, [k for k in listed(sure, View.ALL) if truth(k, True) == (3,)])
    assert "Leave the rest" not in advice(sure, unwatched)
    checked(sure, 30, missed=None)
    guarantees.accept(sure)
    sure.labels.withdraw(1, "test")
    assert "has left" in advice(sure, unwatched)


def test_importing_one_finding_keeps_the_accepted_ones_and_the_open_ones(partly, tmp_path):
    item_id = covered_ids(partly)[0]
    accepted = partly.labels.findings(partly.items.get(item_id).current_id)
    import_tables(partly, [table_of(tmp_path, "blue", {item_id: 1})], "A")
    assert partly.labels.findings(partly.items.get(item_id).revision_id) == {
        2: accepted[2],
        3: PRESENT,
    }
    assert item_id in listed(partly, View.LEFT) and item_id in listed(partly, View.ALL)
    import_tables(partly, [table_of(tmp_path, "<b>red</b>", {item_id: 1})], "B")
    findings = partly.labels.findings(partly.items.get(item_id).revision_id)
    assert findings == {1: PRESENT, 2: accepted[2], 3: PRESENT}
    assert item_id not in listed(partly, View.ALL)


def test_importing_one_finding_keeps_the_rest_of_a_wholly_accepted_item(well_taught, tmp_path):
    with Study(well_taught("multilabel")) as study:
        checked(study)
        count, item_id = guarantees.accept(study), of_model(study)[0].item_id
        import_tables(study, [table_of(tmp_path, "blue", {item_id: 1})], "A")
        assert statement(study).accepted == count - 1 and item_id not in listed(study, View.ALL)


def test_accepted_findings_come_out_of_another_study_as_they_went_in(partly, tmp_path):
    export_study(partly, ExportFormat.CSV, tmp_path / "first")
    with Study.create(
        tmp_path / "other", [c.name for c in partly.classes], partly.settings
    ) as other:
        other.catalogue.add([image.path for image in partly.catalogue.images()])
        import_tables(other, [tmp_path / "first/labels.csv"], "A")
        export_study(other, ExportFormat.CSV, tmp_path / "second")
        assert "has no guarantee" in statement(other).headline
    first, second = (
        {k["file"]: (k["blue"], k["origin"], k["model_findings"]) for k in rows_of(path)}
        for path in (tmp_path / "first/labels.csv", tmp_path / "second/labels.csv")
    )
    assert first == second
