"""The demo: a small synthetic release, and a study of it."""

from pathlib import Path

import yaml
from filelock import FileLock

from rankshift_assets.study.keys import Study

NAME, PATIENTS = "demo", 4000
STUDY_FILE = f"""\
# The demo's patients are synthetic.
name: {NAME}
source:
  kind: mimic-iv
  path: release
budget: quick
"""


def study(out: Path) -> Study:
    return Study.model_validate(yaml.safe_load(STUDY_FILE), context={"folder": out.expanduser().resolve() / NAME})


def write(out: Path) -> Path:
    """Write the release and the study file unless they are there, and return the study file."""
    from rankshift_assets.sources.synthetic.release import write_release

    folder = out.expanduser().resolve() / NAME
    with FileLock(folder / ".demo.lock"):
        if not (folder / "demo.yaml").exists() or not (folder / "release").exists():
            write_release(folder / "release", PATIENTS)
            (folder / "demo.yaml").write_text(STUDY_FILE)
    return folder / "demo.yaml"
