"""Writes the first study file for a MEDS data set, for `rankshift init`."""

import re
from pathlib import Path

from rankshift_assets.sources.checksums import SourceFile, stamp
from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.meds.cohort import date_shift_reason, read_labels
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.starter import BUDGET, name_line, proposed_eras, proposed_spans, quoted

SHIFTED = """\
  # In this data set, {reason}.
  # `rankshift run --until features` can build the predictors from this file as it is. To train models, add `eras`, and
  # name a table that has a column subject_id and a column with each subject's real year:
  # calendar: {{path: years.csv, time: year}}
"""
SHARD = r"train|tuning|held_out|val|valid|validation|test|(data|shard|chunk)?[-_]?\d+|\[\d+-\d+\)|part[-_.]?\d.*|\w+=.*"
"""A pattern for the names of files and folders that hold only a part of a task's labels, such as `train` or `0`."""


def _tasks(path: Path) -> list[Path]:
    """Return the prediction tasks in a MEDS data set.

    A task is a Parquet file of labels, or a folder of such shards.
    """
    tasks = []
    for name in ("tasks", "labels", "task_labels"):
        for task in sorted(path.glob(f"{name}/**/*.parquet")):
            while re.fullmatch(SHARD, task.name.removesuffix(".parquet")):
                task = task.parent
            tasks.append(task)
    return list(dict.fromkeys(tasks))


def study_file(path: Path) -> str:
    """Return the text of a study file for the MEDS data set at `path`, with comments on what the user must confirm."""
    start = f"{name_line(path)}source:\n  kind: meds\n  path: {quoted(path)}\n"
    tasks = _tasks(path)
    window = "  window_hours: 24  # The predictors come from this many hours before each prediction time.\n"
    if not tasks:
        labels = "  labels:  # Fill in: a file or folder with subject_id, prediction_time and boolean_value.\n"
        return start + labels + window + proposed_eras([]) + BUDGET
    others = ""
    if len(tasks) > 1:
        others = " Other possible labels: " + ", ".join(quoted(task.relative_to(path)) for task in tasks[1:])
    start += f"  labels: {quoted(tasks[0])}  # Confirm this guess.{others}\n{window}"
    about = path / layout.ABOUT
    times = read_labels(tasks[0])["prediction_time"]
    files = {"about": SourceFile(path=about, stamp=stamp(about), sha256="")} if about.exists() else {}
    if reason := date_shift_reason(times, Release(label="", files=files)):
        return start + SHIFTED.format(reason=reason) + BUDGET
    return start + proposed_eras(proposed_spans(times)) + BUDGET
