import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def farm():
    """Numbers, two factors and a boolean, under an index that is not the positions."""
    rng, n = np.random.default_rng(0), 120
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.uniform(1, 3, n),
            "plots": rng.integers(1, 9, n),
            "soil": rng.choice(["clay", "loam", "sand"], n),
            "crop": rng.choice(["oats", "rye"], n),
            "wet": rng.random(n) < 0.4,
        },
        index=np.arange(n) + 1000,
    )
    return frame.assign(y=1 + frame.a - frame.b + (frame.soil == "sand") + rng.normal(size=n))
