"""A researcher's own fitness, operators and callback."""

import numpy as np
import pytest
from deap import tools
from sklearn.metrics import confusion_matrix, f1_score

from tefd_bayes import GPTreeClassifier, InputError, load
from tefd_bayes.gptree import genome as g


def quick(**settings):
    return GPTreeClassifier(**{"max_leaves": 8, "n_generations": 7, "random_state": 0} | settings)


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_cost_matrix_is_what_the_tree_minimises(noisy, refine, unit):
    costs = 1 - np.eye(4)
    costs[0, 1], costs[2], costs[2, 2] = 0.1, 10, 0

    def cost(model):
        return (confusion_matrix(noisy[1], model.predict(noisy[0]), normalize="all") * costs).sum()

    settings = {"refine": refine, "fitness": lambda confusion: -unit * (confusion * costs).sum()}
    ours = quick(**settings).fit(*noisy)
    assert cost(ours) < cost(quick().fit(*noisy))
    free = quick(leaf_penalty=0, **settings).fit(*noisy)
    assert max(free.logbook_.select("best")) == pytest.approx(-unit * cost(free))
    assert not refine or cost(free) < 0.8 * cost(quick(leaf_penalty=0).fit(*noisy))
    ours.save("tree.tefd")
    assert load("tree.tefd").rules() == ours.rules()


def test_a_ratio_can_be_the_fitness():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = rng.random(3000) < 0.01 + 0.3 * (X[:, 0] > 0.9)
    model = quick(fitness=lambda c: 2 * c[1, 1] / (c[1].sum() + c[:, 1].sum())).fit(X, y)
    assert f1_score(y, model.predict(X)) > f1_score(y, X[:, 0] > 0.9) - 0.01
    in_steps = quick(fitness=lambda c: np.trace(c).round(1)).fit(X, X[:, 0] > 0.6)
    assert in_steps.score(X, X[:, 0] > 0.6) > 0.95
    with pytest.raises(InputError, match="one finite number"):
        quick(fitness=lambda confusion: np.nan).fit(X, y)


def test_own_operators_do_the_breeding(noisy):
    def only_column_3(toolbox):
        def stump():
            cut = toolbox.random.randrange(toolbox.problem.sample.n_codes[3])
            return g.join((3, cut, 0), g.leaf(0), g.leaf(1))

        toolbox.register("tree", stump)
        toolbox.register("mutate", lambda genome: g.join(stump()[0], genome, stump()))
        toolbox.register("select", tools.selBest)

    model = quick(refine=False, toolbox=only_column_3, leaf_penalty=0).fit(*noisy)
    assert model.used_features_.tolist() == [3]
    assert 2 < model.n_leaves_ <= 8


@pytest.mark.parametrize(
    "broken",
    [
        None,
        [[-1, 9, 0, 1]],
        [[0, 1, 0, 3]],
        [[-1, 0, 0, 1]] * 2,
        g.join((99, 0, 0), g.leaf(), g.leaf()),
    ],
)
def test_a_broken_genome_is_refused(noisy, broken):
    with pytest.raises(InputError, match="An operator"):
        quick(toolbox=lambda box: box.register("mutate", lambda genome: broken)).fit(*noisy)


def test_a_callback_sees_each_generation_and_may_stop(noisy):
    seen = []
    model = quick(callback=seen.append, exchange_rate=0.3).fit(*noisy)
    assert [generation.number for generation in seen] == list(range(8))
    assert seen[-1].fitness == max(model.logbook_.select("best"))
    assert seen[-1].tree.accuracy == pytest.approx(model.tree_.accuracy, abs=0.02)
    assert model.logbook_ == quick(exchange_rate=0.3).fit(*noisy).logbook_
    stopped = quick(callback=lambda generation: generation.number == 2).fit(*noisy)
    assert (stopped.stop_reason_, len(stopped.logbook_)) == ("callback", 6)
