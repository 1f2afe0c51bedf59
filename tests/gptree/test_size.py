"""The default tree is as large as its table can support."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tefd_bayes import GPTreeClassifier, InputError


def fit(X, y, **extra):
    return GPTreeClassifier(n_generations=10, random_state=0).fit(X, y, **extra)


@pytest.mark.parametrize(
    ("n_flags", "truth", "noise", "n_leaves"),
    [(5, lambda X: X.all(axis=1), 0.0, 6), (4, lambda X: X.sum(axis=1) % 2 == 1, 0.1, 16)],
)
def test_repeated_rows_count_in_full(n_flags, truth, noise, n_leaves):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, n_flags))
    y = truth(X) ^ (rng.random(2000) < noise)
    model = fit(X, y)
    assert (model.n_leaves_, model.score(X, truth(X))) == (n_leaves, 1)
    assert model.predict_proba(X).max(axis=1).min() > 0.97 - 2 * noise

    distinct, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    tallied = fit(distinct[:, :-1], distinct[:, -1] == 1, sample_weight=counts)
    assert tallied.rules() == model.rules()


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_leaves(seed):
    rng = np.random.default_rng(seed)
    X, flipped = rng.random((1500, 8)), rng.random(1500) < 0.25
    assert fit(X, flipped).n_leaves_ == 1
    truth = (X[:, 0] > 0.5) & (X[:, 1] > 0.3)
    model = fit(X, truth ^ flipped)
    assert model.n_leaves_ == 3
    assert model.score(X, truth) > 0.97


def test_a_rich_table_gets_many_leaves():
    X, y = make_classification(
        3000, 8, n_informative=8, n_redundant=0, n_classes=30, class_sep=4, random_state=0
    )
    model = fit(X[::2], y[::2])
    assert model.n_leaves_ > 50
    assert model.score(X[1::2], y[1::2]) > 0.9


def test_groups_keep_near_copies_from_passing_for_evidence():
    rng = np.random.default_rng(0)
    run = np.arange(60).repeat(10)
    X, y = rng.normal(size=(60, 4))[run] + rng.normal(0, 0.01, (600, 4)), run % 4 == 0
    assert fit(X, y, groups=run).n_leaves_ <= 2 < 8 < fit(X, y).n_leaves_
    with pytest.raises(InputError, match="two groups"):
        fit(X, y, groups=0 * run)
