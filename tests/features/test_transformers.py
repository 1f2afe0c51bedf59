from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Lars, LassoLars
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from tefd_bayes import InputError
from tefd_bayes.features import (
    PAPER_METHODS,
    ClippedNormalizer,
    LarsSelector,
    PaperPreprocessor,
    WaveletFeatures,
)

CAUSAL = [WaveletFeatures(), WaveletFeatures("bior2.2", 2), *map(PaperPreprocessor, PAPER_METHODS)]
WHOLE_SERIES = [PaperPreprocessor(method, causal=False) for method in PAPER_METHODS]


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(201, 2)).cumsum(axis=0) + 50
    times = pd.date_range("2024-01-01", periods=201, freq="3min")
    return pd.DataFrame(values, times, ["flow", "level"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "transformer",
    [WaveletFeatures(), PaperPreprocessor(), ClippedNormalizer(), LarsSelector(2)],
    ids=repr,
)
def test_scikit_learn_checks(transformer):
    order_matters = ["check_methods_subset_invariance", "check_methods_sample_order_invariance"]
    exempt = dict.fromkeys(order_matters, "a filter's output depends on the rows before")
    check_estimator(
        transformer, expected_failed_checks=exempt if hasattr(transformer, "stream") else None
    )


@pytest.mark.parametrize("transformer", CAUSAL, ids=repr)
def test_chunks_equal_one_batch_so_no_row_sees_the_future(transformer, table):
    table.iloc[[0, 1, 2, 40, 41], 0] = np.nan
    fitted = clone(transformer).fit(table)
    stream, cuts = fitted.stream(), [0, 1, 2, 5, 41, 42, 150, 201]
    chunks = [stream.transform(table.iloc[a:b]) for a, b in pairwise(cuts)]
    whole = fitted.transform(table)
    pd.testing.assert_frame_equal(pd.concat(chunks), whole, check_exact=True, check_freq=False)
    assert whole.iloc[:3, 0].isna().all()
    assert whole.iloc[3:].notna().all(axis=None)


@pytest.mark.parametrize("transformer", CAUSAL + WHOLE_SERIES, ids=repr)
def test_any_length_keeps_its_index(transformer, table):
    for length in (1, 2, 17, 201):
        output = clone(transformer).fit_transform(table.iloc[:length])
        assert output.index.equals(table.index[:length])
        assert np.isfinite(output).all(axis=None)


def test_a_large_offset_leaves_the_details_alone(table):
    features = WaveletFeatures("coif4", keep="details").fit(table)
    np.testing.assert_allclose(
        features.transform(table + 1e9), features.transform(table), atol=1e-6
    )
    assert features.get_feature_names_out()[[0, -1]].tolist() == ["flow d1", "level d4"]


def test_causal_methods_follow_their_definitions(table):
    padded = pd.concat([table.iloc[[0] * 40], table])
    standard = scale(table)

    def mean(window):
        return padded.rolling(window).mean().to_numpy()[40:]

    contrast = sum(abs(mean(2**k) - mean(2 ** (k + 1))) for k in (1, 2, 3, 4))
    local = (padded.rolling(16).std(ddof=0) / table.std(ddof=0)).to_numpy()[40:]
    expected = {
        "none": table,
        "smoothing": mean(3),
        "strong_smoothing": mean(7),
        "peak_detection": abs(standard) > 2,
        "balanced": standard * (abs(standard) > local),
        "moving_average_db4": contrast / contrast.max(axis=0),
        "haar": table - mean(16),
    }
    for method, values in expected.items():
        output = PaperPreprocessor(method).fit_transform(table)
        np.testing.assert_allclose(output, values, atol=1e-9, err_msg=method)


def test_whole_series_haar_subtracts_block_means(table):
    rows = table.to_numpy()[:192]
    blocks = rows.reshape(12, 16, 2).mean(axis=1).repeat(16, axis=0)
    output = PaperPreprocessor("haar", causal=False).fit_transform(rows)
    np.testing.assert_allclose(output, rows - blocks, atol=1e-9)


@pytest.mark.parametrize("causal", [True, False])
def test_details_and_approximation_add_up_to_the_signal(table, causal):
    details, approximation = (
        PaperPreprocessor("coiflet", keep=keep, causal=causal).fit_transform(table)
        for keep in ("details", "approximation")
    )
    np.testing.assert_allclose(details + approximation, table)
    assert approximation.diff().std().max() < table.diff().std().min() / 2


def test_the_normalizer_learns_from_normal_rows_only():
    rows = [[1.0, 0.1], [3.0, 0.1], [np.nan, 0.1], [90.0, 0.6]]
    output = ClippedNormalizer(normal_label=0).fit_transform(rows, [0, 0, 0, 1])
    np.testing.assert_allclose(output, [[-1, 0], [1, 0], [np.nan, 0], [3, 0.5]], atol=1e-12)


@pytest.mark.parametrize(
    ("alpha", "model"), [(None, Lars(n_nonzero_coefs=3)), (0.02, LassoLars(0.02))]
)
def test_lars_scores_are_scikit_learns_coefficients(alpha, model):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(300, 8))
    target = rows @ rng.normal(size=8)
    selector = LarsSelector(3, alpha).fit(rows * np.logspace(-3, 4, 8), target)
    np.testing.assert_allclose(selector.scores_, abs(model.fit(scale(rows), scale(target)).coef_))


def test_a_pipeline_keeps_each_faults_variable_and_the_index():
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(300, 5)), columns=list("abcde"))
    table.index += 1000
    labels = np.repeat(["normal", "leak", "jam"], 100)
    table.loc[labels == "leak", "b"] += 2
    table.loc[labels == "jam", "e"] -= 2
    steps = make_pipeline(ClippedNormalizer(), LarsSelector(2), PaperPreprocessor("smoothing"))
    output = steps.fit_transform(table, labels)
    assert list(output) == ["b", "e"]
    assert output.index.equals(table.index)


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (WaveletFeatures("db0"), "no discrete wavelet"),
        (WaveletFeatures(keep="all"), "keep must be"),
        (PaperPreprocessor("db4"), "moving_average_db4"),
        (PaperPreprocessor(keep="all"), "keep must be"),
        (PaperPreprocessor(level=0), "level must be"),
        (ClippedNormalizer(clip=0), "clip must be"),
        (ClippedNormalizer(normal_label="healthy"), "No row is labelled"),
        (LarsSelector(0), "n_features must be"),
        (LarsSelector(), "one class"),
    ],
)
def test_bad_settings_are_named(transformer, message, table):
    with pytest.raises(InputError, match=message):
        transformer.fit(table, ["normal"] * len(table))


def test_the_whole_series_form_refuses_to_stream(table):
    with pytest.raises(InputError, match="whole series"):
        PaperPreprocessor(causal=False).fit(table).stream()


def test_a_series_is_a_table_of_one_column(table):
    features = WaveletFeatures().fit_transform(table["flow"])
    pd.testing.assert_frame_equal(features, WaveletFeatures().fit_transform(table[["flow"]]))


@pytest.mark.parametrize("seed", range(3))
def test_lars_fills_its_quota_from_the_path_whatever_the_order_of_columns(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 40)) + 0.2 * rng.normal(size=(300, 40))
    target = rows[:, 20:] @ rng.normal(size=20)
    forward, backward = (LarsSelector(15).fit(table, target) for table in (rows, rows[:, ::-1]))
    assert np.count_nonzero(forward.scores_) == 15
    np.testing.assert_array_equal(forward.get_support(), backward.get_support()[::-1])
