"""Whatever is wrong with its input, a command gives an answer or a refusal that names the cause."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from rankshift_assets_tests.properties import damage
from rankshift_assets_tests.properties.examples import MULTIPLE, try_examples
from rankshift_assets_tests.properties.in_process import reply_to

pytestmark = pytest.mark.filterwarnings("ignore")

OPTIONAL_KEYS = (
    *(f"source.{key}" for key in ("positive", "site", "missing", "categorical", "reference_scores", "duplicates")),
    *(f"designs.{key}" for key in ("split_seed", "random_repeats", "past_random", "rolling", "sites")),
    *(f"analysis.{key}" for key in ("metric", "margin", "reference_prevalence", "thresholds", "outcome_delay")),
    *(f"analysis.alert.{key}" for key in ("threshold", "sensitivity", "alerts_per_1000")),
    *("existing_models.old.column", "existing_models.old.path", "compute.memory", "compute.cores"),
)


@dataclass(frozen=True)
class Use:
    """A sound use of a command. In `options` the arguments are in capitals. `table` is the file that it reads."""

    command: str
    examples: int
    options: dict[str, str]
    optional: tuple[str, ...] = ()
    table: str | None = None
    flags: tuple[str, ...] = ()
    """One of them, or none, is given."""
    needs_results: bool = False

    def reply(self, options, *flags):
        words = []
        for name, value in options.items():
            words += [*name.split(), value] if name.startswith("--") else [value]
        return reply_to(self.command, *words, *flags)


STUDY = {"STUDY": "study.yaml", "--out": "results"}
PREVIEW = STUDY | {"--until": "features"}
COLUMNS = {"--risk": "risk", "--outcome": "died", "--time": "admitted", "--id": "stay", "--patient": "person"}
SETTINGS = ("--outcome-delay", "--by", "--name", "--measurements")
ANALYSIS = ("--metric", "--margin", "--reference-prevalence", "--name", "--out")
ALERTS = ("--alert threshold", "--alert sensitivity", "--alert alerts_per_1000")
MODEL = {"MODEL": "model", "CASES": "new.csv"}
EXPLAIN = ("--explain",) if MULTIPLE > 1 else ()
"""Its library takes as long to start as all the usual examples take to run."""
USES = {
    "run": Use("run", 1, STUDY, ("--until",), "cases.csv"),
    "run until features": Use("run", 3, PREVIEW, (), "cases.csv"),
    "run with measurements": Use("run", 2, PREVIEW | {"STUDY": "measured.yaml"}, (), "measurements.csv"),
    "plan": Use("plan", 1, STUDY, (), "cases.csv"),
    "init": Use("init", 3, {"PATH": "cases.csv"}, (), "cases.csv"),
    "compare": Use("compare", 5, {"PREDICTIONS": "predictions.csv"}, (*ANALYSIS, *ALERTS), "predictions.csv"),
    "validate risks": Use("validate", 3, {"CASES": "new.csv"} | COLUMNS, (*SETTINGS, "--model"), "new.csv"),
    "validate a model": Use("validate", 2, {"CASES": "new.csv", "--model": "model"}, (*SETTINGS, *COLUMNS), "new.csv"),
    "export": Use("export", 2, STUDY | {"--to": "copy"}, ("--algorithm",), "cases.csv", ("--tested",), True),
    "predict": Use("predict", 5, MODEL | {"--to": "risks.csv"}, ("--measurements",), "new.csv", EXPLAIN),
    "recalibrate": Use("recalibrate", 3, MODEL | {"--to": "copy"}, ("--measurements",), "new.csv", ("--accept-drift",)),
    "lineage": Use("lineage", 2, STUDY | {"ASSET": "ranking"}, ("--results",), "cases.csv", ("--short",), True),
    "history": Use("history", 1, STUDY, (), "cases.csv", (), True),
    "clean": Use("clean", 2, STUDY, ("--keep",), "cases.csv", ("--delete",), True),
    "synth": Use("synth", 1, {"DIR": "release", "--patients": "5"}, ("--seed", "--release", "--shift")),
}
NOT_RUN_YET = ("run it first", "run the study", "nothing is stored")
"""A study that has changed has no results, and that is the cause for a command that needs them."""


def copy_input(use, sound):
    ignored = shutil.ignore_patterns() if use.needs_results else shutil.ignore_patterns("results")
    shutil.copytree(sound, Path.cwd(), symlinks=True, ignore=ignored, dirs_exist_ok=True)


def damage_input(rng, use, options):
    ways = [lambda: damage.an_option(rng, options, use.optional)]
    if "STUDY" in options:
        ways += [lambda: damage.a_key(rng, Path(options["STUDY"]), OPTIONAL_KEYS)] * 2
    if use.table:
        of_the_table = [damage.a_cell, damage.a_column, damage.a_column, damage.the_rows]
        ways += [lambda: rng.choice(of_the_table)(rng, Path(use.table))] * (1 if use.needs_results else 3)
    return rng.choice(ways)()


@pytest.mark.parametrize("name", USES)
def test_an_answer_or_a_refusal_that_names_the_cause(name, sound, tmp_path):
    use = USES[name]

    def example(rng, notes):
        copy_input(use, sound)
        options = dict(use.options)
        done = damage_input(rng, use, options)
        flags = rng.sample(use.flags, rng.randint(0, min(1, len(use.flags))))
        notes += [done.what, *flags]
        reply = use.reply(options, *flags)
        # The name of the test's folder is no part of what the user is told.
        text = reply.text.replace(str(tmp_path), "").casefold()
        if reply.is_refusal:
            names = [*done.names, *(NOT_RUN_YET if use.needs_results else ())]
            assert any(word.casefold() in text for word in names), f"The cause is not named: {reply.text}"
        else:
            assert text.strip()

    try_examples(name, use.examples, tmp_path, example)


@pytest.mark.slow
@pytest.mark.parametrize("name", USES)
def test_the_undamaged_input_gets_an_answer(name, sound, tmp_path, monkeypatch):
    use = USES[name]
    monkeypatch.chdir(tmp_path)
    copy_input(use, sound)
    reply = use.reply(use.options, *use.flags)
    assert not reply.is_refusal, reply.text
