"""The probabilistic classifier chain, against known frequencies and scikit-learn's plain one."""

import numpy as np
import pytest

from tests.benchmarks import label_chains


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_chain_gives_each_set_of_findings_its_frequency(seed):
    """The findings interact in pairs, and the one feature acts on the last."""
    rng, sets = np.random.default_rng(0), np.array(list(np.ndindex(2, 2, 2)))
    a, b, c = sets.T
    shares = np.exp([a - b - 2 * a * b + b * c + shift * c for shift in (-1, 1)])
    shares /= shares.sum(1, keepdims=True)
    table = sets[np.concatenate([rng.choice(8, 5000, p=theirs) for theirs in shares])]
    x = np.array([[-1.0], [1.0]])
    chain = label_chains.classifier_chain(x.repeat(5000, 0), table, seed)
    found_sets, joint = label_chains.joint_probabilities(chain, x)
    assert (found_sets == sets).all()
    assert joint == pytest.approx(shares, abs=0.02)


def test_the_plain_chain_s_answer_has_the_product_of_its_links_probabilities():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 4))
    table = (x + x[:, :1] > rng.normal(size=x.shape)).astype(int)
    chain = label_chains.classifier_chain(x, table, 1)
    sets, joint = label_chains.joint_probabilities(chain, x)
    links, is_answer = chain.predict_proba(x), (chain.predict(x)[:, None] == sets).all(2)
    assert joint[is_answer] == pytest.approx(np.maximum(links, 1 - links).prod(1))
