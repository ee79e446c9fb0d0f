"""Files that release 0.1.0 wrote still open, and give what they gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr

FILES = Path(__file__).parent / "fixtures" / "version_1"
EXPECTED = json.loads((FILES / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")  # of rows outside the data's span
@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_fit_predicts_as_it_did(name):
    saved, new = sr.load(FILES / f"{name}.json"), pd.read_csv(FILES / "new.csv")
    tables = dict(EXPECTED[name])
    assert saved.coef.to_dict() == pytest.approx(tables.pop("coef"), nan_ok=True)
    for kind, expected in tables.items():
        found = sr.forecast(saved, new) if kind == "forecast" else saved.predict(new, kind)
        pd.testing.assert_frame_equal(found, pd.DataFrame(expected), rtol=1e-7, atol=1e-10)
    assert saved.response in str(saved.summary())


def test_a_checkpoint_opens_and_takes_new_cells(tmp_path):
    checkpoint = shutil.copy(FILES / "study.checkpoint", tmp_path)
    study = sr.Study(n=20, p=2, beta="top", reps=20, estimators=["none", "ridge(k=hkb)"])
    result = sr.simulate(study, checkpoint=checkpoint)
    np.testing.assert_allclose(result.table.mse, pd.read_csv(FILES / "study.csv").mse)
    assert sr.simulate(study, checkpoint=checkpoint).reused == 1
