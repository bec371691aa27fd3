import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch.nn import functional

from dubito.models.classification import handcrafted
from dubito.models.classification.backbone import Backbone, BackboneWeights, Pooled
from dubito.models.classification.hbnet import HBNet, HeadPasses
from dubito.models.classification.head_training import RATE, fit_heads
from dubito.models.classification.objectives import Objective, kukar_factors
from dubito.models.classification.tta import viewed
from dubito.models.segmentation.head import pass_generator
from dubito.steps import finish
from dubito.uncertainty.dhc import label_dhc
from dubito.uncertainty.passes import PassSummary
from tests.support.marked import marked, write_backbone

FEATURES = 20 + handcrafted.HOG_SIZE
COSTS = torch.tensor([[[0.0, 1, 2], [5, 0, 5], [1, 3, 0]]])
SHARES = torch.tensor([[0.5, 0.3, 0.2]])


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape)))


def network(exclusive=True, views=1):
    made = HBNet((views, FEATURES), 3, exclusive, members=2, seed=0)
    made.scaler.fit(random(100, views, FEATURES))
    return made


def test_the_jackknife_on_the_worked_example():
    summary = PassSummary(torch.tensor([[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]], dtype=torch.float64))
    assert float(summary.jackknifed_entropy) == pytest.approx(0.736711, abs=1e-6)
    assert float(summary.corrected_information) == pytest.approx(0.200392, abs=1e-6)


def test_a_finding_s_margin_is_unsigned_and_runs_from_its_threshold():
    mean = torch.tensor([0.0, 0.1, 0.2, 0.6, 1.0, 0.2])
    sigma = torch.tensor([0.1, 0.5, 0.1, 0.5, 0.0, 0.0])
    found = label_dhc(mean, sigma, torch.tensor(0.2))
    assert found.tolist() == pytest.approx([1 / 1.1, 0.5, 0, 0.5, 1, 0])


def test_each_loss_by_hand():
    p, truth = np.array([0.6, 0.3, 0.1]), 1
    logits, target = torch.tensor(np.log(p)).float().view(1, 1, 1, 3), torch.tensor([[truth]])

    def loss(kind, ordered=False):
        return float(Objective(kind, COSTS, SHARES, ordered).loss(logits, target))

    assert loss("plain") == pytest.approx(-np.log(0.3))
    assert loss("weighted") == pytest.approx(-np.log(0.3) / (3 * 0.3))
    # The expected costs are 1.6, 0.9 and 2.7, so the second class is the best decision.
    assert loss("loss-calibrated") == pytest.approx(-np.log(0.3) - np.log(5.005 - 0.9), abs=1e-5)
    diagonal = [(0.3 + 0.4) / 0.5, (2.5 + 1) / 0.7, (0.5 + 0.9) / 0.8]
    assert kukar_factors(COSTS, SHARES)[0].diag().tolist() == pytest.approx(diagonal)
    assert loss("kukar") == pytest.approx((3**2 + 3.5**2 + 0.5**2) / 2 / 25)
    assert loss("plain", True) == pytest.approx(-np.log(0.3) - 2 * np.log(0.4 * 0.9))


def test_findings_train_by_binary_cross_entropy_and_unsure_ones_not_at_all():
    logits = random(1, 4, 2).requires_grad_()
    target = torch.tensor([[1, 0], [0, -1], [-1, 1], [1, 1]])
    objective = Objective("plain", torch.ones(2, 2, 2), torch.full((2, 2), 0.5))
    loss = objective.loss(network(exclusive=False).grouped(logits), target)
    known = target >= 0
    expected = functional.binary_cross_entropy_with_logits(logits[0][known], target[known].float())
    assert loss.item() == pytest.approx(expected.item() * 6 / 4)
    loss.backward()
    assert ((logits.grad[0] != 0) == known).all()


def test_the_scaler_reduces_hog_as_pca_does():
    vectors = random(100, 1, FEATURES)[:, 0]
    theirs = PCA(32, whiten=True, svd_solver="full").fit_transform(vectors[:, 20:].numpy())
    ours = network().scaler(vectors)[:, 20:].flip(1).numpy()
    assert abs(ours) == pytest.approx(abs(theirs), abs=0.03)


@pytest.mark.parametrize("exclusive", [True, False])
def test_stacked_passes_are_the_heads_one_by_one_whatever_the_batch(exclusive):
    made, vectors = network(exclusive, views=2), random(5, 2, FEATURES)
    passes = HeadPasses(made, 4, seed=7)
    found = passes.probabilities(vectors)
    for member, head in enumerate(made.heads):
        for k in range(4):
            logits = head(made.scaler(vectors)[:, k % 2], pass_generator(7, member, k)).detach()
            ours = found[4 * member + k, :, 0] if exclusive else found[4 * member + k, 1]
            assert torch.allclose(
                ours.T, logits.softmax(1) if exclusive else logits.sigmoid(), atol=1e-6
            )
    assert torch.allclose(passes.probabilities(vectors[3:4]), found[..., 3:4], atol=1e-6)


def test_the_activation_map_is_grad_cam():
    made, vectors = network(exclusive=False), random(1, FEATURES) / 2
    last_map = (random(6, 4, 5) / 2).requires_grad_()
    vectors = torch.cat([last_map.mean((1, 2))[None], vectors[:, 6:]], 1)
    made.heads[0](made.scaler(vectors), pass_generator(0, 0, 0))[0, 2].backward()
    weights, centred = last_map.grad.sum((1, 2)), last_map - made.scaler.centre[0, :6, None, None]
    ours = HeadPasses(made, 1, 0).activation_maps(vectors, last_map, torch.tensor([2]))
    assert torch.allclose(ours[0, 0], torch.einsum("c,chw->hw", weights, centred).relu(), atol=1e-6)
    assert ours.max() > 0


@pytest.mark.parametrize("kind", ["weighted", "loss-calibrated", "kukar"])
def test_training_for_costs_leans_towards_the_dear_class(kind):
    """The features say nothing, so all that can be learned is how common or dear a class is."""
    target = torch.tensor([0] * 100 + [1] * 60 + [2] * 40)[:, None]
    shares, vectors = SHARES, torch.zeros(200, 1, FEATURES)
    found = []
    for objective in (Objective("plain", COSTS, shares), Objective(kind, COSTS, shares)):
        finish(fit_heads(made := network(), vectors, target, objective, 0, RATE))
        found.append(
            HeadPasses(made, 4, 0).probabilities(random(99, 1, FEATURES))[:, 1].mean().item()
        )
    assert found[0] == pytest.approx(0.3, abs=0.05) and found[1] > found[0] + 0.01


@pytest.mark.parametrize("kind", ["resnet", "convnext", "dinov2"])
def test_each_kind_of_backbone_gives_one_length_of_vector_for_any_shape(tmp_path, kind):
    backbone = Backbone(BackboneWeights.read(write_backbone(tmp_path / kind, kind), {}))
    assert not getattr(backbone.network, "use_kernels", False)
    pictures = (viewed(marked(0, [1])[:rows], rows % 2)[None] for rows in (96, 40, 1))
    vectors = [Pooled.of(finish(backbone.maps(picture))).vector() for picture in pictures]
    assert len({len(vector) for vector in vectors}) == 1 and torch.stack(vectors).isfinite().all()


def test_hand_crafted_features_are_finite_and_see_dab():
    def features(colour):
        rgb = np.full((224, 224, 3), colour, np.uint8)
        return np.concatenate([handcrafted.texture(rgb), handcrafted.layout(rgb)])

    black, brown, blue = map(features, ((0, 0, 0), (130, 80, 40), (70, 70, 160)))
    assert len(black) == handcrafted.SIZE and np.isfinite([black, brown, blue]).all()
    haematoxylin, dab = 15, 16
    assert brown[dab] > blue[dab] and blue[haematoxylin] > brown[haematoxylin]


@pytest.mark.parametrize(("views", "passes"), [(2, 10), (2, 13), (1, 7), (2, 1)])
def test_many_images_at_once_get_the_answers_that_a_few_get(views, passes):
    heads = HeadPasses(HBNet((views, FEATURES), 3, True, 2, 0), passes, 0)
    vectors = torch.randn(410, views, FEATURES, generator=torch.Generator().manual_seed(0))
    in_parts = torch.cat([heads.logits(some) for some in vectors.split(100)], 1)
    assert torch.allclose(heads.logits(vectors), in_parts, atol=1e-5)
