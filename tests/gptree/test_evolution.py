import os
import random as global_random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import parallel_config

from tefd_bayes import GPTreeClassifier, InputError
from tefd_bayes.gptree import classifier, genome
from tefd_bayes.gptree.individual import Individual
from tefd_bayes.gptree.island import Island, select_by_tournament
from tefd_bayes.gptree.operators import BlindOperators
from tefd_bayes.gptree.refinement import RefiningOperators


def quick(**settings):
    return GPTreeClassifier(**{"max_leaves": 8, "n_generations": 6, "random_state": 0} | settings)


def small_paper(**settings):
    return GPTreeClassifier.paper(
        **{"population_size": 20, "n_generations": 20, "random_state": 0} | settings
    )


def best_by_generation(model):
    return np.reshape(model.logbook_.select("best"), (model.n_populations, -1))


@pytest.fixture
def always_parallel(monkeypatch):
    monkeypatch.setattr(classifier, "_PARALLEL_CELLS", 0)


@pytest.mark.parametrize("kind", [BlindOperators, RefiningOperators])
@pytest.mark.parametrize("n_points", [1, 3])
def test_limits_hold_after_every_operator(problem, random, kind, n_points):
    operators = kind(problem, random)
    pool = [BlindOperators(problem, random).random_tree(bool(i % 2)) for i in range(12)]
    for _ in range(60):
        parents = random.sample(pool, 2)
        before = [parent.copy() for parent in parents]
        children = operators.mate(*parents, n_points)
        children += map(operators.mutate, list(children))
        assert all(map(np.array_equal, parents, before))
        for child in children:
            assert genome.count_leaves(child) <= 9
            assert genome.depths(child).max() <= 4
        pool += children
    assert len({tree.tobytes() for tree in pool}) > 30


@pytest.mark.parametrize("n_points", [1, 4])
def test_blind_crossover_only_moves_nodes(problem, random, n_points):
    operators = BlindOperators(problem, random)
    roomy = BlindOperators(type(problem)(problem.sample, 99, 99), random)
    for _ in range(30):
        parents = [operators.random_tree(False) for _ in range(2)]
        children = roomy.mate(*parents, n_points)
        before, after = (sorted(np.vstack(pair)[:, :3].tolist()) for pair in (parents, children))
        assert before == after


def test_blind_mutation_changes_one_test_or_one_leaf(problem, random):
    operators = BlindOperators(problem, random)
    tree, changed = operators.random_tree(False), set()
    for _ in range(100):
        nodes = np.flatnonzero((operators.mutate(tree) != tree).any(axis=1))
        assert len(nodes) <= 1
        changed.update(tree[nodes, genome.FEATURE] < 0)
    assert changed == {True, False}


def test_only_partitioned_trees_stop_at_a_pure_node(problem, random):
    def splits_a_pure_node(partitioned):
        for _ in range(60):
            tree = BlindOperators(problem, random).random_tree(partitioned)
            counts = genome.tally(tree, problem.sample, problem.rows)
            yield (np.count_nonzero(counts[tree[:, genome.FEATURE] >= 0], axis=1) < 2).any()

    assert not any(splits_a_pure_node(True))
    assert any(splits_a_pure_node(False))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_tournament_winners_have_the_expected_rank(random, size):
    population = [Individual(genome.leaf(), rank, rank) for rank in np.linspace(0, 1, 200)]
    winners = select_by_tournament(population, 2000, size, random)
    assert np.mean([w.merit for w in winners]) == pytest.approx(size / (size + 1), abs=0.02)


def test_the_paper_setting_climbs_plain_accuracy(noisy):
    model = small_paper().fit(*noisy)
    best = best_by_generation(model)
    assert (np.diff(best) >= 0).all()
    assert best[:, -1].min() > best[:, 0].max()
    assert model.score(*noisy) == pytest.approx(best.max())
    assert (model.predict_proba(noisy[0]).argmax(axis=1) == model.predict(noisy[0])).all()


def test_without_elitism_the_best_is_lost_but_remembered(noisy):
    model = small_paper(elitism=False, mutation_rate=1.0, tournament_size=1).fit(*noisy)
    assert (np.diff(best_by_generation(model)) < 0).any()
    assert model.score(*noisy) == pytest.approx(best_by_generation(model).max())


@pytest.mark.parametrize(("rate", "n_distinct"), [(0.0, 3), (1.0, 1)])
def test_exchange_carries_the_best_tree_round_the_ring(noisy, rate, n_distinct):
    frozen = {"crossover_rate": 0, "mutation_rate": 0, "n_populations": 3}
    model = small_paper(exchange_rate=rate, **frozen).fit(*noisy)
    assert len(set(best_by_generation(model)[:, -1])) == n_distinct


def test_random_exchange_differs_from_best(noisy):
    logs = [small_paper(exchange_rate=1, exchange=e).fit(*noisy) for e in ("best", "random")]
    assert logs[0].logbook_ != logs[1].logbook_


def test_evolution_improves_on_its_seeds(noisy):
    best = best_by_generation(quick(max_leaves=16, leaf_penalty=0, n_generations=20).fit(*noisy))
    assert best[:, -1].max() > best[:, 0].max() + 0.005


@pytest.mark.parametrize("make", [quick, small_paper])
def test_one_seed_gives_one_tree(noisy, make, always_parallel):
    def fit(n_jobs=1, seed=0):
        model = make(n_jobs=n_jobs, exchange_rate=0.4, random_state=seed).fit(*noisy)
        return model.rules(), model.logbook_

    expected = fit()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit, [1, 1, 2])) == [expected] * 3
    assert fit(seed=1) != expected


def test_a_cluster_gives_the_same_tree(noisy, always_parallel):
    distributed = pytest.importorskip("distributed")
    expected = quick(exchange_rate=0.4).fit(*noisy).rules()
    client = distributed.Client(
        processes=False, n_workers=1, protocol="tcp", host="127.0.0.1", dashboard_address=None
    )
    with client, parallel_config("dask"):
        assert quick(exchange_rate=0.4, n_jobs=2).fit(*noisy).rules() == expected


def test_another_process_gives_the_same_tree(noisy):
    np.savez("table.npz", *noisy)
    script = (
        "import numpy as np, tefd_bayes as tb;"
        "model = tb.GPTreeClassifier(8, n_generations=6, random_state=0);"
        "print(model.fit(*np.load('table.npz').values()).rules())"
    )
    expected = quick().fit(*noisy).rules()
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == expected


@pytest.mark.parametrize("seed", [None, 0, np.random.default_rng(0)])
def test_global_generators_are_untouched(noisy, seed):
    def states():
        return global_random.getstate(), repr(np.random.get_state())  # noqa: NPY002

    before = states()
    quick(random_state=seed, exchange="random", exchange_rate=1).fit(*noisy)
    assert states() == before


def test_stopping_rules(pump):
    stalled = quick(n_generations=1000, n_iter_no_change=7).fit(*pump)
    assert stalled.stop_reason_ == "n_iter_no_change"
    assert 7 <= max(stalled.logbook_.select("generation")) < 12
    hurried = quick(n_generations=10**9, n_iter_no_change=None, max_time=0).fit(*pump)
    assert (hurried.stop_reason_, hurried.score(*pump)) == ("max_time", 1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_keeps_the_best_tree(noisy, monkeypatch, always_parallel, n_jobs):
    remember, merits = Island.remember, []

    def interrupt_once(island, individual):
        merits.append(individual.merit)
        if len(merits) == 40:
            signal.raise_signal(signal.SIGINT)
        return remember(island, individual)

    monkeypatch.setattr(Island, "remember", interrupt_once)
    model = small_paper(n_generations=10**9, n_jobs=n_jobs)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.warns(UserWarning, match="Interrupted"):
            model.fit(*noisy)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert model.stop_reason_ == "interrupt"
    assert model.score(*noisy) == pytest.approx(max(merits))


def test_warm_start_goes_on_from_each_population(noisy):
    model = small_paper(warm_start=True, exchange_rate=0).fit(*noisy)
    reached = best_by_generation(model)[:, -1]
    assert (best_by_generation(model.fit(*noisy))[:, 0] >= reached - 1e-12).all()


def test_warm_start_from_a_file_on_other_rows_and_tighter_limits(noisy):
    X, y = noisy
    model = small_paper(warm_start=True, max_bins=255).fit(X, y)
    model.save("tree.tefd")
    loaded = GPTreeClassifier.load("tree.tefd").set_params(n_generations=0)
    assert loaded.fit(X, y).score(X, y) >= model.score(X, y)
    assert loaded.set_params(max_leaves=3).fit(X[:99], y[:99]).n_leaves_ <= 3
    with pytest.raises(InputError, match="same classes"):
        loaded.fit(X, y % 2)
