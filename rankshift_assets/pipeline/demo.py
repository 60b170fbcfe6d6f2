"""The demo: a small synthetic release with a planted truth, and a study of it."""

import json
from pathlib import Path

import yaml
from filelock import FileLock

from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.config.study import Study
from rankshift_assets.schemas import RANDOM

NAME = "demo"
PATIENTS = 4000
STUDY_FILE = f"""\
# The demo's patients are synthetic.
name: {NAME}
source:
  kind: mimic-iv
  path: release
budget: {{preset: quick, trials: 2}}
"""
PLANTED = (
    "The planted truth: until 2016, patients whose sodium is far from normal, high or low, die far more often than"
    " others; from 2017 they die less often. A random split mixes the years, and rewards the algorithms that learn the"
    " old rule, which most of its patients follow. That rule is wrong for later patients, so a random split should"
    " mostly select an algorithm that is clearly worse on them."
)


def study(out: Path) -> Study:
    return Study.model_validate(yaml.safe_load(STUDY_FILE), context={"folder": out.expanduser().resolve() / NAME})


def write(out: Path, seed: int | None = None) -> Path:
    """Write the demo's synthetic release and study file unless they exist, and return the study file's path.

    If `seed` is given, an existing release is replaced when it was drawn with another seed.
    """
    from rankshift_assets.sources.synthetic.release import GENERATOR, SYNTHETIC_MARKER, write_release

    folder = out.expanduser().resolve() / NAME
    marker = folder / "release" / SYNTHETIC_MARKER
    wanted = {"patients": PATIENTS, "seed": seed, "shift": "reversal", "generator": GENERATOR}
    with FileLock(folder / ".demo.lock"):
        is_there = (folder / "demo.yaml").exists() and marker.exists() and not any(folder.glob("release/*/*.part"))
        if not is_there or (seed is not None and not wanted.items() <= json.loads(marker.read_text()).items()):
            write_release(folder / "release", PATIENTS, seed=seed or 0, shift="reversal")
        if not (folder / "demo.yaml").exists():
            (folder / "demo.yaml").write_text(STUDY_FILE)
    return folder / "demo.yaml"


def found_the_truth(findings: Findings, verdict: Verdict) -> bool:
    """Return whether the demo's study found the effect that is planted in its data.

    The effect is that a random split, more often than not, chooses an algorithm that is clearly behind the best.
    """
    chances = (verdict.pick_probability or {})[RANDOM]
    return sum(chances[name] for name in (findings.recommended, *findings.as_good)) < 0.5
