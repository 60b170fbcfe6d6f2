"""Writes a small MEDS data set, and a study of it."""

import yaml

from rankshift_assets_tests.helpers import ERAS, Local, write_study


def write_meds(folder, events, labels, subject="subject_id"):
    events = events.astype({"numeric_value": "float32", "time": "datetime64[us]"})
    shards = {
        "a/0": events[events["subject_id"] % 2 == 0],
        "b/0": events[events["subject_id"] % 2 == 1],
        "1": events[:0],
    }
    for name, rows in shards.items():
        file = folder / f"meds/data/{name}.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        rows.rename(columns={"subject_id": subject}).to_parquet(file, index=False)
    for name in ("metadata", "tasks"):
        (folder / "meds" / name).mkdir(exist_ok=True)
    labels.rename(columns={"subject_id": subject}).to_parquet(folder / "meds/tasks/death.parquet")


def study(folder, eras=ERAS, budget=None, analysis=None, **source):
    keys = yaml.safe_load(write_study(folder, eras=eras).read_text())
    if budget:
        keys |= {"budget": budget, "analysis": analysis}
    keys["source"] = {"kind": "meds", "path": "meds", "labels": "meds/tasks/death.parquet", "window_hours": 4} | source
    (folder / "study.yaml").write_text(yaml.safe_dump(keys))
    return Local(folder / "study.yaml")
