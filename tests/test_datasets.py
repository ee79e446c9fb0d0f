import numpy as np
import pandas as pd
import pytest
from support import shared

from shrinkreg import ShrinkregError, datasets
from shrinkreg.data.files import read_table

SHAPES = {
    "longley": (16, 7),
    "portland_cement": (13, 5),
    "stack_loss": (21, 4),
    "hawkins_bradu_kass": (75, 4),
    "breast_biopsy": (683, 10),
    "possum_diversity": (151, 9),
    "motor_trend": (32, 11),
}


@pytest.mark.parametrize("name", datasets.names())
def test_each_set_is_complete_credited_and_ends_with_its_response(name):
    frame = datasets.load(name)
    assert frame.shape == SHAPES[name]
    assert frame.notna().all(axis=None)
    assert f"the response is '{frame.columns[-1]}'" in datasets.describe(name)
    assert "Figures from" in datasets.describe(name)
    from_file = read_table(datasets.path(name)).frame.reset_index(drop=True)
    pd.testing.assert_frame_equal(from_file, frame, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "intercept"),
    [("longley", -3482258.63459582), ("stack_loss", -39.919674), ("motor_trend", 12.303374)],
)
def test_least_squares_gives_the_published_intercept(name, intercept):
    values = datasets.load(name).to_numpy(dtype=float)
    means = values.mean(axis=0)
    slopes = np.linalg.lstsq((values - means)[:, :-1], (values - means)[:, -1])[0]
    assert means[-1] - means[:-1] @ slopes == pytest.approx(intercept, rel=1e-7)


@pytest.mark.parametrize("name", list(SHAPES)[:4])
def test_the_figures_agree_with_an_independent_copy(name):
    pd.testing.assert_frame_equal(datasets.load(name), pd.read_csv(shared(f"data/{name}.csv")))


def test_an_unknown_name_is_refused_with_the_nearest():
    with pytest.raises(ShrinkregError, match="Did you mean 'longley'"):
        datasets.load("longly")
