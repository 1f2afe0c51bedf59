from random import Random

import numpy as np
import pandas as pd
import pytest

from tefd_bayes.gptree.binning import encode
from tefd_bayes.gptree.individual import Problem


@pytest.fixture(scope="session")
def noisy():
    """Four overlapping classes in six columns, with gaps in two of them."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=400)
    X = rng.normal(size=(4, 6))[y] + rng.normal(size=(400, 6))
    X[:, :2][rng.random((400, 2)) < 0.15] = np.nan
    return X, y


@pytest.fixture(scope="session", params=["numbers", "categories"])
def problem(noisy, request):
    X, y = noisy
    categories = [None] * 6
    if request.param == "categories":
        X, categories[1] = X.copy(), list(range(40))
        X[:, 1] = (7 * np.floor(5 * X[:, 1])) % 40
    sample, *_ = encode(X, y, np.random.default_rng(1).uniform(0.5, 2, len(y)), 4, 255, categories)
    return Problem(sample, max_leaves=9, max_depth=4, brier_weight=0.3, leaf_cost=0.5)


@pytest.fixture
def random():
    return Random(0)


@pytest.fixture
def pump():
    """Three states, each set apart by a wide gap."""
    rng = np.random.default_rng(0)
    state = np.repeat(["fine", "leak", "worn"], 40)
    columns = {
        "flow": np.where(state == "leak", 2, 10) + rng.uniform(-1, 1, 120),
        "noise": rng.normal(size=120),
        "heat $": np.where(state == "worn", 80, 40) + rng.uniform(-5, 5, 120),
    }
    return pd.DataFrame(columns), state
