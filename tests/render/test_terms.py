"""Summaries and plots tell of terms, and not of each column that a term is coded in."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import shrinkreg as sr
from shrinkreg.render.summaries.spectrum import spectrum


@pytest.fixture
def ax():
    return Figure().add_subplot()


def with_response(x):
    """Columns named by wavelength, after one that is no part of the spectrum."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(x, columns=[f"nm{900 + 2 * j}" for j in range(x.shape[1])])
    frame.insert(0, "batch2", rng.normal(size=len(x)))
    return frame.assign(y=x[:, 20] + 0.1 * rng.normal(size=len(x)))


@pytest.fixture(scope="module")
def spectra():
    walks = np.random.default_rng(0).normal(size=(120, 70)).cumsum(axis=1)[:, 20:]
    return sr.fit("y ~ .", with_response(walks))


def test_a_spectrum_is_drawn_as_a_curve_along_its_wavelengths(spectra, ax):
    spectra.plot(ax=ax, standardised=False)
    wavelengths, slopes = ax.lines[-1].get_data()
    assert list(wavelengths) == list(range(900, 1000, 2))
    np.testing.assert_allclose(slopes, spectra.coef["nm900":])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == spectra.conf_int().upper["nm900":].max()


@pytest.mark.parametrize("shared", [0, 10])
def test_columns_that_are_no_more_like_their_neighbours_are_no_spectrum(shared):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 50)) + shared * rng.normal(size=(120, 1))
    assert spectrum(sr.fit("y ~ .", with_response(x), "ridge")).empty
