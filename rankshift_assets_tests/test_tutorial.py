"""The manual's worked examples run on the real tables, and print what it and the README quote."""

import os
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from rankshift_assets_tests.helpers import COMMAND, ROOT

NUMBER = r"\d+(?:\.\d+)?"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def assert_quoted(quote, printed):
    """The words are exact. Another processor may move a number's last digit."""
    for passage in filter(str.strip, re.split(r"\[\.\.\.\]|\n\n", quote)):
        words = re.split(NUMBER, " ".join(passage.split()))
        found = re.search(f"({NUMBER})".join(map(re.escape, words)), " ".join(printed.split()))
        assert found, f"{passage}\n\nis not in\n\n{printed}"
        quoted = list(map(float, re.findall(NUMBER, passage)))
        assert list(map(float, found.groups())) == pytest.approx(quoted, rel=0.015, abs=0.002), passage


def follow(page_blocks, study):
    """Save the study, run the commands and check the quotes. Return all that was printed."""
    environment, printed = os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}, ""
    for language, text in page_blocks:
        if language == "yaml":
            study.write_text(text)
        elif language == "sh":
            done = subprocess.run(
                ["sh", "-ec", text], cwd=study.parent, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            printed += done.stdout
        else:
            assert_quoted(text, printed)
    return printed


@pytest.mark.slow
def test_validating_and_recalibrating_on_nhanes(real_data, tmp_path):
    (tmp_path / "nhanes.csv.gz").symlink_to(real_data / "nhanes/nhanes.csv.gz")
    page = blocks("docs/validating.md")
    start = [language for language, _ in page].index("yaml")
    study, commands, before, after = page[start : start + 4]
    first, _, second = follow([study, commands], tmp_path / "early.yaml").partition("The new log odds")
    assert_quoted(before[1], first.partition("Validating an exported model")[2])
    assert_quoted(after[1], second)


@pytest.mark.slow
def test_the_log_of_sepsis_scores(real_data, tmp_path):
    (tmp_path / "scores.csv.gz").symlink_to(real_data / "sepsis-log/scores.csv.gz")
    follow(blocks("docs/score-logs.md"), tmp_path / "no study")


@pytest.mark.slow
def test_the_tutorial(real_data, tmp_path):
    # The public file lacks two columns of this copy, and spells October with a letter of Windows-1250.
    table = pd.read_csv(real_data / "ist/ist.csv.gz", dtype=str, keep_default_na=False)
    table = table.drop(columns=["rand_month", "rand_year"]).assign(RDATE=table["RDATE"].str.replace("pa?", "paź"))
    table.to_csv(tmp_path / "IST_corrected.csv", index=False, encoding="cp1250")
    # The tutorial's one "console" block starts the UI, which runs until it is stopped.
    steps = [(language, text) for language, text in blocks("docs/tutorial.md") if language != "console"]
    follow(steps, tmp_path / "stroke.yaml")
    risks = pd.read_csv(tmp_path / "risks.csv")["risk"]
    is_alert = table["RCONSC"][:20] == "F"
    assert 0 < risks[is_alert].mean() < risks[~is_alert].mean() < 1
