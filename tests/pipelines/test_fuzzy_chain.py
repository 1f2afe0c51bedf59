import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import tefd_bayes as tb
from tefd_bayes.pipelines import wavelet_fuzzy


def make_runs(seed, faults=("normal", "leak", "hum")):
    rng, runs, labels = np.random.default_rng(seed), [], []
    for number, fault in enumerate(faults):
        values = rng.normal(size=(500 + number, 3))
        values[150:, 0] += 5 * (fault == "leak")
        values[150:, 1] += 2 * np.sin(np.arange(350 + number)) * (fault == "hum")
        runs.append(pd.DataFrame(values + 100, columns=["flow", "heat", "level"]))
        labels.append(["normal"] * 150 + [fault] * (350 + number))
    return runs, labels


@pytest.fixture(scope="module", params=[None, "paper"])
def fitted(request):
    return wavelet_fuzzy(request.param, random_state=0).fit(*make_runs(0))


def test_wavelets_beat_the_same_rules_without_them():
    runs, labels = (
        first + second for first, second in zip(make_runs(0), make_runs(1), strict=True)
    )
    banded, plain = (
        cross_val_score(wavelet_fuzzy(wavelet=w), runs, labels, cv=2) for w in ("haar", None)
    )
    assert banded.min() > max(0.9, plain.max() + 0.1)


def test_runs_do_not_bleed_and_no_row_reads_the_future(fitted):
    runs, _ = make_runs(1)
    for run, together in zip(runs, fitted.predict(runs), strict=True):
        np.testing.assert_array_equal(fitted.predict(run[:160]), together[:160])


def test_it_prints_saves_and_loads(fitted):
    runs, labels = make_runs(1)
    fitted.save("chain.tefd")
    loaded = tb.load("chain.tefd")
    assert "THEN leak" in str(fitted.rules())
    assert (
        str(loaded.rules()) == str(fitted.rules()) == str(clone(loaded).fit(*make_runs(0)).rules())
    )
    assert loaded.score(runs, labels) == fitted.score(runs, labels)


def test_chunks_units_and_later_faults_change_nothing():
    (runs, labels), run = make_runs(0), make_runs(1)[0][2]
    pipeline = wavelet_fuzzy().fit(runs, labels)
    expected, stream = pipeline.predict_proba(run), pipeline.stream()
    pieces = [stream.predict_proba(run[rows]) for rows in (slice(1), slice(1, 77), slice(77, None))]
    np.testing.assert_array_equal(np.vstack(pieces), expected)
    other = wavelet_fuzzy().fit([1e9 - 1e6 * each for each in runs], labels)
    np.testing.assert_allclose(other.predict_proba(1e9 - 1e6 * run), expected, atol=1e-6)
    taught = wavelet_fuzzy().fit(runs[:2], labels[:2]).partial_fit(runs[2], labels[2])
    assert taught.score(*make_runs(1)) > 0.9


def test_gaps_frozen_sensors_and_novelty():
    def spoil(run):
        return run.mask(np.random.default_rng(0).random(run.shape) < 0.1).assign(level=7.0)

    (runs, labels), (fresh, truth) = make_runs(0), make_runs(1)
    pipeline = wavelet_fuzzy(max_novelty=4).fit(list(map(spoil, runs)), labels)
    assert pipeline.score(list(map(spoil, fresh)), truth) > 0.85
    assert set(pipeline.predict(fresh[0] + 50)) == {"unknown"}


def test_labels_must_fit_their_runs(fitted):
    runs, labels = make_runs(0)
    with pytest.raises(tb.InputError, match="run 0 has 500 rows, and 502 labels"):
        fitted.fit(runs, labels[::-1])
    with pytest.raises(tb.InputError, match="each of the 3 runs"):
        fitted.fit(runs, np.concatenate(labels))
    assert len(fitted.predict(runs[0])) == 500
