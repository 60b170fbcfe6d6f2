"""A command must not wait for libraries that its work does not need."""

import subprocess
import sys

import pytest

FOR_COMPUTING = {"scipy.stats", "scipy.optimize", "sklearn", "statsmodels", "lightgbm", "xgboost", "catboost", "torch"}
FOR_WRITING = {"matplotlib", "docx", "onnx", "apprise"}
FOR_RUNNING = {"dagster", "sqlalchemy"}


@pytest.mark.parametrize(
    ("module", "not_needed"),
    [
        ("cli.run", FOR_COMPUTING | FOR_WRITING),
        ("cli.stored", FOR_COMPUTING | FOR_WRITING | FOR_RUNNING),
        ("api.studies", FOR_COMPUTING | FOR_WRITING | FOR_RUNNING | {"rankshift_assets.pipeline.graph", "optuna"}),
    ],
)
def test_a_command_imports_only_what_it_needs(module, not_needed):
    script = f"import sys, rankshift_assets.{module}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert "pandas" in imported
    assert not not_needed.intersection(imported)
