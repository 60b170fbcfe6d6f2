"""A commented study file for a MEDS data set."""

import re
from pathlib import Path

from rankshift_assets.sources.meds import layout
from rankshift_assets.sources.meds.cohort import date_shift_reason, read_labels
from rankshift_assets.sources.release import Release, SourceFile, stamp
from rankshift_assets.sources.starter import BUDGET, name_line, proposed_eras, proposed_spans, quoted

SHIFTED = """\
  # Here {reason}.
  # `--until features` runs as it is. A whole study needs 'eras', and a table of subject_id and each one's real year:
  # calendar: {{path: years.csv, time: year}}
"""
SHARD = r"train|tuning|held_out|val|valid|validation|test|(data|shard|chunk)?[-_]?\d+|\[\d+-\d+\)|part[-_.]?\d.*|\w+=.*"


def _tasks(path: Path) -> list[Path]:
    """Return the tasks, at any depth. One is a Parquet file, or a folder of files that are named as shards are."""
    found = []
    for name in ("tasks", "labels", "task_labels"):
        for task in sorted(path.glob(f"{name}/**/*.parquet")):
            while re.fullmatch(SHARD, task.name.removesuffix(".parquet")):
                task = task.parent
            found.append(task)
    return list(dict.fromkeys(found))


def study_file(path: Path) -> str:
    start = f"{name_line(path)}source:\n  kind: meds\n  path: {quoted(path)}\n"
    tasks = _tasks(path)
    window = "  window_hours: 24  # How far back from each prediction time the predictors look.\n"
    if not tasks:
        labels = "  labels:  # Fill in: a file or folder with subject_id, prediction_time and boolean_value.\n"
        return start + labels + window + proposed_eras([]) + BUDGET
    others = (
        f" It could also be: {', '.join(quoted(task.relative_to(path)) for task in tasks[1:])}" if tasks[1:] else ""
    )
    start += f"  labels: {quoted(tasks[0])}  # Confirm.{others}\n{window}"
    about = path / layout.ABOUT
    times = read_labels(tasks[0])["prediction_time"]
    files = {"about": SourceFile(path=about, stamp=stamp(about), sha256="")} if about.exists() else {}
    if reason := date_shift_reason(times, Release(label="", files=files)):
        return start + SHIFTED.format(reason=reason) + BUDGET
    return start + proposed_eras(proposed_spans(times)) + BUDGET
