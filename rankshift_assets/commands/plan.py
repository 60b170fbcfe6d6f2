"""`plan`: checks the input, and says what a run would do and how long it would take."""

import tempfile
from pathlib import Path

import pandas as pd

from rankshift_assets import checks
from rankshift_assets.commands.console import show_records, show_warnings
from rankshift_assets.graph import Graph, ancestry, stage
from rankshift_assets.machine import Allowance
from rankshift_assets.orchestration.job import definitions
from rankshift_assets.project import Project
from rankshift_assets.report.methods import SYNTHETIC
from rankshift_assets.sources import kinds
from rankshift_assets.sources.release import Checksums
from rankshift_assets.sources.synthetic.release import write_release
from rankshift_assets.steps import Entry, Step
from rankshift_assets.store import Store
from rankshift_assets.study import STUDY_ERAS, MimicSource, load_study
from rankshift_assets.training.timing import SAMPLE_ROWS, seconds_a_row

READ_UP_TO_BYTES = 200_000_000
STAND_IN_PATIENTS = 4000


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _data(project: Project, graph: Graph, scratch: Store) -> dict[str, Entry]:
    """The steps up to the features: from the store if they are all there, or else made aside."""
    wanted = [
        step for step in (graph.summary, graph.hourly, graph.source.subgroups, graph.source.reference_scores) if step
    ]
    steps = [step for step in ancestry(wanted) if step.asset in graph.assets]
    store = project.folder.store if all(map(project.folder.store.find, steps)) else scratch
    return {step.asset: store.make(step, "plan", project.connect) for step in steps}


def _stand_in(graph: Graph, folder: Path) -> Graph:
    """The same study of a small synthetic release. Its features have the same shape."""
    write_release(folder, STAND_IN_PATIENTS)
    source = graph.study.source.model_copy(update={"path": folder})
    study = graph.study.model_copy(update={"source": source, "eras": STUDY_ERAS})
    release = kinds.find_release(study, Checksums(folder / "checksums"))
    return Graph(graph.pin.model_copy(update={"study": study, "release": release}))


def _show_input(data: dict[str, Entry]) -> None:
    wild = checks.wild_values(dict(data["static_predictors"].frame("static_predictors").iloc[:, 1:].items()))
    if measured := data.get("measurements"):
        wild += checks.wild_values(dict(list(measured.frame("measurements").groupby("signal", observed=True)["value"])))
        show_records("Measurements left out", measured.summary["rejected"])
    show_records("Wild values. Scaling withstands them; 'limits' takes them out of the measurements", wild)
    print(f"\n{data['summary_features'].summary['predictors']:,} predictors")
    show_warnings([problems for entry in data.values() for problems in entry.manifest["checks"].values()])


def _show_work(graph: Graph, lacking: list[Step], sizes: pd.DataFrame, data: dict[str, Entry]) -> None:
    rows_of, allowance = sizes[sizes["split"] == "train"].set_index("design")["cases"], Allowance.of(graph.study)
    trainings = [step for step in lacking if "features" in step.inputs]
    rows, total, longest = [], 0.0, 0.0
    for contender in graph.contenders:
        own = [step for step in trainings if graph.contender(step.asset) is contender]
        features = data["hourly_features" if contender.learner.hourly else "summary_features"]
        rate = seconds_a_row(contender, features, data["cohort"], graph.study) if own else 0
        seconds = pd.Series(
            [rate * rows_of.get(step.inputs["splits"].part, rows_of["temporal"]) for step in own],
            [step.asset for step in own],
            float,
        )
        counts = {kind: sum(stage(step.asset) == kind for step in own) for kind in ("tuning", "fit", "placebo")}
        rows.append(
            {"algorithm": contender.name, "trials": counts["tuning"], "fits": counts["fit"]}
            | {"placebo_fits": counts["placebo"], "rough_time": _duration(seconds.sum())}
        )
        total, longest = total + seconds.sum(), max([longest, *seconds.groupby(level=0).sum()])
    show_records("What would be trained", rows)
    if trainings:
        print(
            f"\nRoughly {_duration(max(total / allowance.steps_at_once, longest))} of training on this machine,"
            f" {allowance.steps_at_once} at a time. It is scaled from one fit of each algorithm on up to"
            f" {SAMPLE_ROWS:,} cases, and can be off by a factor of three or more."
        )


def plan(path: Path, out: Path) -> None:
    project = Project(load_study(path), out)
    definitions([project])
    sizes, store = project.preflight(), project.folder.store
    graph = Graph(project.look())
    print(f"{project.study.name}, release {graph.pin.release.label}")
    if graph.pin.release.synthetic:
        print(SYNTHETIC)
    show_records("Splits", sizes.to_dict("records"))
    steps = ancestry([graph.comparison])
    lacking = [step for step in steps if not store.find(step)]
    stages = pd.DataFrame({"asset": stage(step.asset), "cached": step not in lacking} for step in steps)
    counts = stages.groupby("asset", sort=False)["cached"].agg(cached="sum", would_run=lambda cached: (~cached).sum())
    show_records("Steps", counts.reset_index().to_dict("records"))
    large = sum(file.stamp[0] for file in graph.pin.release.files.values()) > READ_UP_TO_BYTES
    with tempfile.TemporaryDirectory(dir=project.folder.path) as scratch:
        if large and isinstance(project.study.source, MimicSource) and graph.summary in lacking:
            print(
                "\nThe event tables are not read yet. The estimate is timed on synthetic patients, and leaves them out."
            )
            data = _data(project, _stand_in(graph, Path(scratch, "release")), Store(Path(scratch)))
        else:
            _show_input(data := _data(project, graph, Store(Path(scratch))))
        # The sample is timed here, whatever device a cluster's workers have.
        timed = Graph(graph.pin.model_copy(update={"device": "cpu"})) if project.study.compute.cluster else graph
        _show_work(timed, lacking, sizes, data)
