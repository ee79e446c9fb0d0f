"""`select`, `importance` and `validate` on each base, through to their summaries and plots."""

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.render.plots.canvas import offscreen


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("name", sr.bases.BASES)
def test_the_one_term_that_matters_is_found(name):
    rng, base = np.random.default_rng(0), sr.bases.BASES[name]()
    frame = pd.DataFrame(rng.normal(size=(150, 2)), columns=["idle", "real"])
    frame["g"] = rng.choice(list("abc"), 150)
    support = base.distribution.support
    eta = frame.real.to_numpy() * (2 if support.binary or support.ranked else 0.8)
    if base.joint:
        frame = frame.assign(**{name: a[0] for name, a in base.draw(eta, 0.1, rng, 1).items()})
    else:
        frame["y"] = base.distribution.with_dispersion(0.1).draw(base.mean(eta), rng)
    fit = sr.fit("Surv(y, status) ~ ." if base.censored else "y ~ .", frame, base=name)
    chosen, shares, checked = sr.select(fit, draws=10), sr.importance(fit), sr.validate(fit)
    assert chosen.keep == ["real"]
    assert shares.table.lower["real"] > shares.table.upper.drop("real").max()
    assert checked.skill
    for result in (chosen, shares, checked):
        assert "nan" not in str(result).lower()
        assert result.summary().to_json()
        assert result.plot(ax=offscreen()[1]).get_xlabel()
