"""Label, the predictions and the Review queue agree with the scoring view."""

import numpy as np
import shapely
from PIL import Image

from dubito.exchange.exports.predictions import predict_files
from dubito.exchange.options import PredictChoices
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import predict_item
from dubito.quantify.corrections import Correction
from dubito.quantify.nuclei import Verdict, centroids
from dubito.scoring.graded_prediction import PredictionGrader
from dubito.scoring.manual_nucleus import outlined
from dubito.service.cases import signing
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.ranking.queues import Filter
from tests.support.generated_slide import POSITIVE
from tests.support.ki67 import census_of, correct, section


def test_a_prediction_follows_thresholds_and_corrections_whether_counted_or_not(counted):
    item = counted.items.at(2, 0, census_of(counted, 2).scored_slide.fields[0].level0)
    own = census_of(counted, 2).scored_slide.fields[0].nuclei
    own = own[np.argsort(np.hypot(*(centroids(own) - centroids(own).mean(0)).T))]
    dab = float(np.median(own["stains"][own["grade"] > 0, 1]))
    counted.slides.set_thresholds(2, (dab + 0.001, 1.9, 2))
    flipped, ignored, (x, y) = centroids(own[own["grade"] == 0])[:3]
    correct(counted, 2, flipped, Verdict.POSITIVE)
    correct(counted, 2, ignored, Verdict.IGNORED)
    image = counted.image_of(item)
    halves = [shapely.box(x - 9, y - 9, x, y + 9), shapely.box(x, y - 9, x + 9, y + 9)]
    counted.corrections.add(2, list(map(Correction.redrawing, outlined(image, halves))), "test")
    rows = census_of(counted, 2).scored_slide.fields[0].nuclei
    across, down = (centroids(rows) - (item.level0.x, item.level0.y)).astype(int).T
    expected = np.select([rows["grade"] < 0, rows["grade"] > 0], [0, 2], 1)

    task = task_for(counted)
    plain = finish(predict_item(counted, task.restore(counted.versions.active()), item))
    graded = PredictionGrader(counted).of_item(item, 1, plain)
    assert plain.mask.max() == 1 and np.array_equal(graded.mask[down, across], expected)
    assert len(set(graded.objects[down, across])) == len(rows)
    counted.detections.begin_afresh(2, 1)
    uncounted = PredictionGrader(counted).of_item(item, 1, plain)
    assert (uncounted.mask[down, across] != expected).sum() <= 1

    strokes = np.full(plain.mask.shape, -2, np.int16)
    strokes[down, across] = 1
    painted = PredictionGrader(counted).of_item(item, 1, plain, strokes)
    assert not (painted.mask[down, across] == 2).any()


def test_the_starter_predicts_brown_nuclei_as_positive_in_any_file(counted, tmp_path):
    Image.fromarray(section("inflamed").pixels[:300, :300]).save(tmp_path / "new.png")
    predict_files(counted, [tmp_path / "new.png"], tmp_path / "out", PredictChoices(mpp=0.5))
    mask, cells = np.array(Image.open(tmp_path / "out/masks/new.png")), section("inflamed").cells
    x, y, kind = cells[(cells[:, :2] < 290).all(1)].astype(int).T
    assert np.array_equal(mask[y, x], 1 + (kind == POSITIVE))


def test_a_signed_slide_leaves_the_review_queue_until_it_is_amended(counted_folder):
    with Session.open(counted_folder) as session:
        study = session.study
        every, own = study.queues.review(Filter()), {i.id for i in study.items.of_image(2)}
        signature = signing.Signature(signing.Decision.ACCEPTED, "signer")
        study.results.sign(2, census_of(study, 2).scored_slide, signature, ())
        assert set(study.queues.review(Filter())) == set(every) - own
        assert set(study.queues.review(Filter(name="near"))) == own
        assert study.queues.review(Filter(None)) == every
        signing.amend(session, 2, "A fold was missed")
        assert study.queues.review(Filter()) == every
