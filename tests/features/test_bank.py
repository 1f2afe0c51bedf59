import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import pywt

from tefd_bayes import InputError
from tefd_bayes.features.bank import FilterBank, causal_filters

WAVELETS = ["haar", "db4", "coif4", "sym5", "bior2.2"]


@pytest.fixture
def series():
    return np.random.default_rng(0).normal(size=(512, 3))


@pytest.mark.parametrize("wavelet", WAVELETS)
def test_equals_convolution_with_spread_filters(series, wavelet):
    approximations, details = FilterBank(3, wavelet, 3).decompose(series)
    signal = series[:, 1]
    for level in range(3):
        low, high = np.kron(causal_filters(wavelet), np.eye(2**level)[0])
        np.testing.assert_allclose(
            details[:, level, 1], np.convolve(signal, high)[:512], atol=1e-12
        )
        signal = np.convolve(signal, low)[:512]
        np.testing.assert_allclose(approximations[:, level, 1], signal, atol=1e-12)


@pytest.mark.parametrize("wavelet", WAVELETS)
def test_passes_the_same_frequencies_as_the_stationary_transform(wavelet):
    impulse = np.eye(512)[0]
    ours = FilterBank(1, wavelet, 3).decompose(impulse[:, None])
    for level, theirs in enumerate(reversed(pywt.swt(impulse, wavelet, 3))):
        for band in (0, 1):
            np.testing.assert_allclose(
                abs(np.fft.rfft(ours[band][:, level, 0])) * np.sqrt(2) ** (level + 1),
                abs(np.fft.rfft(theirs[band])),
                atol=1e-9,
            )


def test_haar_approximations_are_running_means(series):
    means = FilterBank(3, "haar", 5).approximations(series)
    for level in range(5):
        rows = 2 ** (level + 1)
        expected = pd.DataFrame(series).rolling(rows, min_periods=1).sum() / rows
        np.testing.assert_allclose(means[:, level], expected, atol=1e-12)


@pytest.mark.parametrize("wavelet", WAVELETS)
def test_any_chunking_and_a_restart_give_the_same_bits(series, wavelet):
    bank, parts = FilterBank(3, wavelet), []
    for chunk in np.split(series, [0, 1, 2, 7, 7, 130, 131, 400]):
        parts.append(bank.decompose(chunk))
        bank = FilterBank.from_state(bank.to_state())
    whole = FilterBank(3, wavelet).decompose(series)
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), whole)


def test_a_value_is_forgotten_after_the_span(series):
    series[10] = np.nan
    bank = FilterBank(3, "db4", 3)
    touched = np.flatnonzero(np.isnan(bank.approximations(series)[:, -1, 0]))
    assert (touched[0], touched[-1]) == (10, 10 + bank.span - 1)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: FilterBank(2, "morl"), "no discrete wavelet"),
        (lambda: FilterBank(2, level=0), "level must be"),
        (lambda: FilterBank(500, "coif17", 16), "fewer levels"),
        (lambda: FilterBank(2).approximations(np.ones((4, 3))), "2 columns"),
        (lambda: FilterBank.from_state(FilterBank(2).to_state() | {"level": 5}), "does not fit"),
    ],
)
def test_bad_input_is_named(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()


def test_the_bank_loads_no_scikit_learn():
    code = "import sys, tefd_bayes.features.bank; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
