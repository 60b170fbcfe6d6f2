"""When `plan` says that a study wants a GPU."""

from dataclasses import fields

import pytest

from rankshift_assets.operations.planning import _training
from rankshift_assets.pipeline.running.planning import Plan, TrainingEstimate


@pytest.mark.parametrize(
    ("hours", "could_use_a_gpu", "is_advised"), [(40, True, True), (1, True, False), (40, False, False)]
)
def test_a_gpu_is_advised_only_for_hours_of_networks_on_the_cpu(hours, could_use_a_gpu, is_advised):
    counts = dict.fromkeys(("trials", "fits", "split_fits", "subsample_fits", "placebo_fits"), 1)
    estimate = TrainingEstimate(
        algorithm="tft", **counts, seconds=hours * 3600, critical_path=1, could_use_a_gpu=could_use_a_gpu
    )
    unused = dict.fromkeys(field.name for field in fields(Plan))
    blocks = _training(Plan(**unused | {"training": [estimate], "at_once": 2}))
    assert any("wants a GPU" in block for block in blocks if isinstance(block, str)) == is_advised
