"""The manual's error rates must be those of the product."""

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.populations import YEARS, Population
from benchmarks.simulated_study import STUDY, SimulatedStudy
from rankshift_assets_tests.helpers import Local


@pytest.mark.slow
def test_the_simulated_study_gives_the_products_predictions(tmp_path):
    rng = np.random.default_rng(0)
    cases = Population.draw("fading", rng).cases(rng.choice(YEARS, 2000), rng)
    cases.to_parquet(tmp_path / "cases.parquet")
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(STUDY | {"designs": {"split_seed": 1}}))
    product = Local(tmp_path / "study.yaml").make("predictions").frame("predictions")
    order = ["design", "algorithm", "seed", "case_id"]
    simulated, product = (
        rows.sort_values(order, ignore_index=True) for rows in (SimulatedStudy(cases).predictions(1), product)
    )
    pd.testing.assert_frame_equal(simulated, product, check_dtype=False)
