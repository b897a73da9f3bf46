import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from omop_pu import Scorer
from tests.support.mixtures import gaussian_mixture


def test_no_row_is_scored_by_a_fit_that_saw_it():
    matrix, labels, _ = gaussian_mixture(gap=0)
    memoriser = Scorer(KNeighborsClassifier(1))
    assert roc_auc_score(labels, memoriser.score(matrix, labels).logits) < 0.55


def test_sampling_and_weighting_both_give_balanced_scores():
    matrix, labels, _ = gaussian_mixture(1000, 40_000, alpha=0, gap=1, features=1)
    true_logits = matrix[:, 0] - 0.5
    for weighted in (False, True):
        scores = Scorer(LogisticRegression(), weighted=weighted).score(matrix, labels)
        assert np.abs(scores.logits - true_logits).mean() < 0.1


def test_scores_depend_on_neither_storage_nor_jobs():
    matrix, labels, _ = gaussian_mixture(100, 400)
    matrix[np.abs(matrix) < 0.7] = 0
    dense = Scorer().score(matrix, labels, jobs=1)
    assert (Scorer().score(sparse.csr_matrix(matrix), labels, jobs=2).logits == dense.logits).all()
    assert (Scorer().score(matrix, labels, seed=1).logits != dense.logits).any()


def test_the_training_sample_is_bounded():
    labels = np.arange(2_000_000) % 20 == 0
    used = Scorer().training_rows(labels, 0)
    assert used[labels].sum() == pytest.approx(12_000, rel=0.03)
    assert used[~labels].sum() == pytest.approx(72_000, rel=0.03)
    assert Scorer().training_rows(labels[:100_000], 0)[labels[:100_000]].all()


def test_importance_goes_to_the_telling_feature():
    matrix, labels, truth = gaussian_mixture(gap=0)
    matrix[:, 0] = 0
    matrix[:, 2] += 3 * truth
    importances = Scorer().score(matrix, labels).importances
    assert importances.argmax() == 2
    assert importances.sum() == pytest.approx(1, abs=1e-4)
