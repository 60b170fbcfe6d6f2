"""Whatever can change a step's output moves its hash in versions.lock, and wording or layout moves none."""

import json
import re

import pytest

from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.pipeline.steps.base import ANALYSIS_CODE, REPORT_CODE
from rankshift_assets_tests.code_lock import LOCK, Package, forgotten, package_files

FILES = package_files()
TODAY = Package(FILES).entries()
LEARNERS = {name for name in TODAY if name.startswith("learners.")}
TRAINING = {"steps.TrialStep", "steps.FitStep", "steps.PlaceboStep"}


def moved(path, old, new):
    text = FILES[f"rankshift_assets/{path}"]
    assert old in text
    return set(forgotten(TODAY, Package(FILES | {f"rankshift_assets/{path}": text.replace(old, new)}).entries()))


def test_the_lock_is_current():
    assert json.loads(LOCK.read_text()) == TODAY, "run `make lock`"


def test_every_class_that_does_work_has_a_version_of_its_own():
    import rankshift_assets.pipeline.graph  # noqa: F401

    kinds = [Versioned]
    for kind in kinds:
        kinds += kind.__subclasses__()
    leaves = [kind for kind in kinds if not kind.__subclasses__() and kind.__module__.startswith("rankshift_assets.")]
    assert len(leaves) > 30
    by_hand = [kind for kind in leaves if kind.version not in (ANALYSIS_CODE, REPORT_CODE)]
    assert {f"{kind.__module__.split('.')[-2]}.{kind.__name__}" for kind in by_hand} <= set(TODAY)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new", "among", "never"),
    [
        ("sources/eras.py", "days=31", "days=32", {"tables.CasesReader"}, TRAINING | LEARNERS),
        (
            "features/leak_evidence.py",
            "LEAK_AUROC = 0.95",
            "LEAK_AUROC = 0.9",
            {"steps.SummaryStep", "steps.HourlyStep"},
            TRAINING | LEARNERS,
        ),
        ("designs/checks.py", "keep=False", "keep=True", {"steps.SplitsStep"}, TRAINING | LEARNERS),
        ("training/scaling.py", "BOUND = 4.0", "BOUND = 5.0", TRAINING, {"steps.SummaryStep"}),
        ("learners/networks/lstm.py", "batch_first=True", "batch_first=False", {"learners.LSTM"}, {"learners.TFT"}),
        ("sources/mimic/sql/weight.sql", "SELECT", "SELECT DISTINCT", {"mimic.MimicStaticReader"}, TRAINING),
    ],
)
def test_a_change_of_behaviour_is_caught(path, old, new, among, never):
    found = moved(path, old, new)
    assert among <= found
    assert not found & never


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("designs/shuffled.py", '"""', '""" '),
        ("designs/sizes.py", "Every split needs", "A split must have"),
        ("sources/mimic/sql/rejected.sql", "-- ", "-- Note: "),
        ("pipeline/steps/fits.py", "with its risks", "with risks"),
    ],
)
def test_wording_moves_nothing(path, old, new):
    assert moved(path, old, new) == set()


@pytest.mark.slow
def test_a_new_algorithm_moves_nothing():
    added = '"mlp": neural.MLP,', '"mlp": neural.MLP, "again": neural.MLP,'
    assert moved("learners/catalogue.py", *added) == set()


@pytest.mark.slow
def test_no_score_and_no_sentence_moves_a_fit():
    def with_another_statement(text):
        return re.sub(r"^( +)return ", r"\1changed = True\n\1return ", text, flags=re.MULTILINE)

    folders = ("rankshift_assets/analysis/metrics/", "rankshift_assets/metrics.py", "rankshift_assets/report/")
    edited = {
        path: with_another_statement(text)
        for path, text in FILES.items()
        if path.startswith(folders) and path.endswith(".py")
    }
    # Trials are scored by the study's metric, and a search, or the step that stands in for one, records that metric.
    of_searches = {"steps.TrialStep", "steps.TuningStep", "steps.GivenParamsStep"}
    assert set(forgotten(TODAY, Package(FILES | edited).entries())) == of_searches


@pytest.mark.slow
def test_moving_a_file_moves_nothing():
    files = {
        path.replace("sources/grid", "sources/batches"): text.replace("sources.grid", "sources.batches")
        for path, text in FILES.items()
    }
    assert Package(files).entries() == TODAY


def test_a_raised_version_is_not_forgotten():
    locked = {"a": {"version": 1, "code": "x"}, "b": {"version": 1, "code": "x"}}
    assert forgotten(locked, {"a": {"version": 2, "code": "y"}, "b": {"version": 1, "code": "y"}}) == ["b"]
