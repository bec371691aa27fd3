import json
from dataclasses import replace

import numpy as np
import pytest

from dubito.errors import DubitoError
from dubito.exchange.exports.naming import Naming
from dubito.exchange.options import PATIENT_KEY_FILE
from dubito.quantify.markers import marker_named, standard_protocol
from dubito.quantify.nuclei import Verdict
from dubito.quantify.protocol import ClassRoles, Role, ScoreKind, ScoringProtocol
from dubito.service.create import create_study
from dubito.study.cases.assignments import Assignment
from dubito.study.cases.class_roles import class_roles_of, require_stated_roles
from dubito.study.classes import with_added
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.study import Study
from tests.support.ki67 import census_of, correct, truth, whole
from tests.support.kills import in_first_format
from tests.support.synthetic import label, write_blobs

STAINED = ScoreKind.STAINED


def made(folder, names, preset="ihc-nuclei"):
    return create_study(folder, names, Settings(), preset and preset_named(preset))


@pytest.mark.parametrize(
    ("names", "preset", "roles"),
    [
        (
            ["POSITIVE", "negative", "Stroma positive"],
            "ihc-nuclei",
            ClassRoles(STAINED, (2,), (1,)),
        ),
        (["Ki67+", "Ki67-"], "ihc-nuclei", ClassRoles(STAINED, (1, 2), are_stated=False)),
        (["Tumour cell"], "ihc-nuclei", ClassRoles(STAINED, (1,))),
        (["Nucleus", "Debris"], "nuclei", ClassRoles(ScoreKind.NUCLEI, (1,))),
        (["Margin positive", "Margin negative"], None, ClassRoles(ScoreKind.AREAS)),
    ],
)
def test_no_role_is_guessed_from_a_name(tmp_path, names, preset, roles):
    with made(tmp_path, names, preset) as study:
        assert class_roles_of(study) == roles


def test_renamed_classes_keep_their_roles(counted):
    rows = counted.class_list.rows
    counted.class_list.change([replace(rows[0], name="Positive!"), replace(rows[1], name="Brown")])
    assert class_roles_of(counted) == ClassRoles(STAINED, (1,), (2,))
    assert whole(counted, 1) == truth("low")


def test_labels_are_not_counted_until_their_classes_have_roles(tmp_path):
    with made(tmp_path / "study", ["Ki67+", "Ki67-"]) as study:
        study.catalogue.add(write_blobs(tmp_path, 1))
        require_stated_roles(study)
        item = study.items.get(1)
        label(study, item.id, np.ones(item.working.shape, np.int16))
        with pytest.raises(DubitoError, match="Say which"):
            require_stated_roles(study)
        with pytest.raises(DubitoError, match="both a negative and a positive"):
            study.class_list.set_roles({1: Role.POSITIVE, 2: Role.IGNORED})
        study.class_list.set_roles({1: Role.POSITIVE, 2: Role.NEGATIVE})
    with Study(tmp_path / "study") as study:
        assert class_roles_of(study) == ClassRoles(STAINED, (2,), (1,))


@pytest.mark.parametrize(
    ("names", "roles"),
    [
        (["Ki67+", "Ki67-", "Stroma"], ClassRoles(STAINED, (2,), (1,))),
        (["Tumour", "Lymphocyte"], ClassRoles(STAINED, (1,))),
        (["Neg", "Pos", "Stroma positive"], ClassRoles(STAINED, (1, 2, 3), are_stated=False)),
    ],
)
def test_an_older_study_keeps_the_roles_that_it_was_scored_by(tmp_path, names, roles):
    made(tmp_path, names).close()
    in_first_format(tmp_path)
    with Study(tmp_path) as older:
        assert class_roles_of(older) == roles


def test_markers_are_known_however_they_are_spelt():
    typed = "KI 67", "mib-1", "PgR", "Oestrogen receptor", "HER-2/neu", " p53  DO7"
    assert [*map(marker_named, typed)] == ["Ki-67", "Ki-67", "PR", "ER", "HER2", "p53 DO7"]


def test_a_marker_is_known_beside_its_antibody_but_not_as_another_assay():
    typed = "HER2 (4B5)", "Ki67/MIB1", "ER\u03b1", "ER clone SP1", "PgR 636", "anti-HER2 IHC"
    assert [*map(marker_named, typed)] == ["HER2", "Ki-67", "ER", "ER", "PR", "HER2"]
    others = ["HER2 (FISH)", "HER2 SISH", "ER (beta)", "ERG", "PRAME", "ER/PR", "p16/Ki-67"]
    others.append("ER (negative control)")
    assert [*map(marker_named, others)] == others


def test_a_merge_keeps_the_positive_cells_in_the_count(tmp_path):
    with made(tmp_path, ["Negative", "Positive", "Stroma"]) as study:
        negative, positive, stroma, brown = with_added(study.class_list.rows, "Brown")
        with pytest.raises(DubitoError, match="counts in the scores"):
            study.class_list.change([negative, replace(positive, merged_into=3), stroma])
        study.class_list.change([negative, replace(positive, merged_into=4), stroma, brown])
        assert class_roles_of(study) == ClassRoles(STAINED, (1,), (4,))


def test_what_was_set_for_slides_goes_with_them_to_their_marker(counted):
    own = ScoringProtocol(thresholds=(0.45, 0.6, 0.8), cut_offs=(14,))
    counted.protocols.set("", own)
    counted.slides.assign(1, "B1", "HER2")
    assert counted.protocols.of("HER2") == standard_protocol("HER2")
    counted.slides.assign(1, "B1", "ER")
    counted.slides.assign(2, "B1", "PR")
    assert counted.protocols.of("PR") == replace(standard_protocol("PR"), thresholds=own.thresholds)
    for marker in ("", "Ki-67"):
        counted.slides.assign_all({s.id: Assignment("", marker) for s in counted.slides.all()})
    assert counted.protocols.of("Ki-67").cut_offs == (14,)


def test_a_patient_s_pseudonym_is_never_another_s(counted):
    counted.slides.assign(1, "Ann", "ER")
    counted.slides.assign(2, "Bob", "ER")
    ann, bob = (Naming(counted, True).patient_of(counted.slides.get(k)) for k in (1, 2))
    counted.slides.assign(1, "Bob", "ER")
    assert Naming(counted, True).patient_of(counted.slides.get(1)) == bob != ann
    assert f"{ann},Ann" in (counted.folder / PATIENT_KEY_FILE).read_text()


def test_a_marker_s_protocol_is_for_its_slides_alone(dubito, counted_folder):
    with Study(counted_folder) as study:
        study.slides.assign(1, "B1", "ER")
    dubito("protocol", counted_folder, "er", "--thresholds", 1.5, 1.6, 1.7, "--cut-off", 5)
    assert (
        "ER and PR" in dubito("protocol", counted_folder, "ki67", "--score", "allred", status=1).err
    )
    assert "500" in dubito("protocol", counted_folder, "--hotspot", 100, status=1).err
    shown = json.loads(dubito("protocol", counted_folder, "--json").out)
    assert shown["roles"] == {"Negative": "negative", "Positive": "positive"}
    assert [shown["protocols"][marker]["cut_offs"] for marker in ("ER", "")] == [[5], []]
    with Study(counted_folder) as study:
        assert [census_of(study, k).scored_slide.score.whole.positive > 0 for k in (1, 2)] == [0, 1]


def test_allred_under_one_percent_waits_for_a_person(counted):
    assert census_of(counted, 1).scored_slide.score.basis.scores == ("index", "hotspot", "h_score")
    counted.slides.assign(1, "B1", "ER")
    darkest = np.sort(census_of(counted, 1).scored_slide.nuclei()["stains"][:, 1])[-3]
    counted.slides.set_thresholds(1, (float(darkest), 1.9, 2))
    scored = census_of(counted, 1).scored_slide
    assert 0 < scored.score.index.value < 1 and scored.score.hotspot is None
    assert scored.score.awaits_positive and scored.score.allred(scored.score.whole) is None
    speck = next(row for row in scored.doubtful() if row["grade"] > 0)
    correct(counted, 1, (speck["x"], speck["y"]), Verdict.POSITIVE)
    score = census_of(counted, 1).scored_slide.score
    assert score.allred(score.whole) == (1, 1) and not score.awaits_positive
