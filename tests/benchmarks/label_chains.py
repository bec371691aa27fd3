"""Binary relevance and classifier chains of logistic regressions, for several findings."""

from itertools import product

import numpy as np
from scipy.special import log_expit
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain


def binary_relevance(x, table):
    return OneVsRestClassifier(LogisticRegression(max_iter=1000)).fit(x, table)


def classifier_chain(x, table, seed):
    """In a random order. Each link also reads the answers of the links before it."""
    links = LogisticRegression(max_iter=1000)
    return ClassifierChain(links, order="random", random_state=seed).fit(x, table)


def joint_probabilities(chain, x):
    """Every set of findings (sets, findings), and its probability for each item (items, sets).

    A plain chain follows only the likelier answer of each link. A probabilistic one weighs all.
    """
    sets = np.array(list(product((0, 1), repeat=len(chain.order_))))
    answers, logs = sets[:, chain.order_], np.zeros((len(x), len(sets)))
    for k, link in enumerate(chain.estimators_):
        own, earlier = np.split(link.coef_[0], [x.shape[1]])
        logits = (x @ own + link.intercept_)[:, None] + answers[:, :k] @ earlier
        logs += log_expit(np.where(answers[:, k], logits, -logits))
    return sets, np.exp(logs)
