"""Scoring a case must not wait for the libraries that only training, analyses and reports need."""

import subprocess
import sys

from rankshift_assets_tests.deployed.small_study import NOT_NEEDED_TO_PREDICT


def test_prediction_imports_no_heavy_library():
    script = "import sys, rankshift_assets.cli.deploying, rankshift_assets as r; r.load_model; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert "onnxruntime" in imported
    assert not NOT_NEEDED_TO_PREDICT.intersection(imported)
