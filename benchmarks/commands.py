"""The CPU seconds of each command and of its Python twin, on synthetic data: python -m benchmarks.commands FOLDER

A reading counts all of a command's processes, from the start of Python. A twin's reading therefore includes the imports
that a notebook pays for only once.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import measuring, score_log, small

EARLIER_RESULTS = 1095
"""The number of results that three years of daily runs leave behind."""
VALIDATED_ROWS = 300
LOGGED_SCORES = 1_000_000
SYNTHETIC_PATIENTS = 1000
DOES_NOT_HOLD = 3
"""The exit code of a validation that has finished, and found that the model does not hold."""


def command(label, *arguments):
    """Print and return the CPU seconds of `rankshift` with these arguments."""
    seconds = measuring.cpu_seconds(measuring.RANKSHIFT, *arguments, exit_codes=(0, DOES_NOT_HOLD))
    print(f"{seconds:6.2f}  {label}", flush=True)
    return seconds


def twin(code):
    """Print the CPU seconds of a Python program that imports rankshift, and then runs one line of `code`."""
    seconds = measuring.cpu_seconds(sys.executable, "-c", f"import rankshift_assets as rankshift\n{code}")
    print(f"{seconds:6.2f}    in Python", flush=True)


def write_risks(path):
    """Write a CSV file of dated, calibrated risks and their outcomes."""
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 6, VALIDATED_ROWS).round(4)
    days = np.sort(rng.integers(700, size=VALIDATED_ROWS))
    scored = pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")
    pd.DataFrame({"risk": risk, "died": rng.binomial(1, risk), "scored": scored}).to_csv(path, index=False)


def add_earlier_results(study_folder):
    """Give a study a long history, in which every earlier folder of results holds the current results' files.

    Dagster's own database gains no runs by this.
    """
    current = (study_folder / "current").resolve()
    names = [f"{number:024x}" for number in range(EARLIER_RESULTS)]
    for name in names:
        (current.parent / name).mkdir()
        for file in ("results.json", "lineage.json"):
            os.link(current / file, current.parent / name / file)
    (study_folder / "history.txt").write_text("\n".join([*names, current.name]))


def time_a_long_history(study, out, name):
    """Time the commands that read a study's history, once the study has many earlier results."""
    add_earlier_results(out / name)
    command(
        f"run with {EARLIER_RESULTS:,} earlier results, the first time after an upgrade", "run", study, "--out", out
    )
    command(f"run with {EARLIER_RESULTS:,} earlier results", "run", study, "--out", out)
    twin(f"rankshift.run({str(study)!r}, out={str(out)!r})")
    command(f"history of {EARLIER_RESULTS:,} results", "history", study, "--out", out)
    command(f"clean with {EARLIER_RESULTS:,} earlier results", "clean", study, "--out", out)


def time_a_study(scratch):
    """Time a small study beside a plain script, and then the commands that use the study's results."""
    study = small.write_study(scratch)
    out = scratch / "results"
    plain = measuring.cpu_seconds(sys.executable, Path(__file__).with_name("plain_script.py"), scratch / "small.csv")
    print(f"{plain:6.2f}  a small study as a plain Optuna script")
    seconds = command("run of that study", "run", study, "--out", out)
    print(f"        which is {seconds / plain:.1f} times the script")
    command("run with nothing to do", "run", study, "--out", out)
    twin(f"rankshift.run({str(study)!r}, out={str(out)!r})")
    command("init for a table", "init", scratch / "small.csv")
    command("lineage", "lineage", study, "ranking", "--out", out)
    command("clean", "clean", study, "--out", out)
    command("history", "history", study, "--out", out)
    twin(f"rankshift.load_results({str(out / 'small')!r}).scores")
    predictions = out / "small" / "current" / "predictions.parquet"
    command("compare", "compare", predictions, "--out", out)
    twin(f"import pandas; rankshift.compare(pandas.read_parquet({str(predictions)!r}))")
    time_a_long_history(study, out, "small")


def time_a_validation(scratch):
    """Time the validation of a small table of risks, and then the commands that read its history."""
    risks = scratch / "risks.csv"
    out = scratch / "validations"
    write_risks(risks)
    options = ("--risk", "risk", "--outcome", "died", "--time", "scored")
    command(f"validate of {VALIDATED_ROWS} rows", "validate", risks, *options, "--out", out)
    twin(f"rankshift.validate({str(risks)!r}, risk='risk', outcome='died', time='scored')")
    study = out / "validation" / "study.yaml"
    command("run of that validation with nothing to do", "run", study, "--out", out)
    time_a_long_history(study, out, "validation")


def commands(folder):
    """Print the CPU seconds of the commands. The log of scores that is written into `folder` is kept."""
    measuring.compile_package()
    log = score_log.write_log(folder, LOGGED_SCORES)
    scratch = Path(tempfile.mkdtemp(dir=folder))
    print("CPU s   on synthetic data")
    command("--help", "--help")
    command(f"synth of {SYNTHETIC_PATIENTS:,} patients", "synth", scratch / "release", "--patients", SYNTHETIC_PATIENTS)
    command("init for that release", "init", scratch / "release")
    time_a_study(scratch)
    time_a_validation(scratch)
    command(f"validate of {LOGGED_SCORES:,} scores", "validate", log, *score_log.OPTIONS, "--out", scratch / "log")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    commands(Path(sys.argv[1]).resolve())
