"""Studies that validate an existing model, made without Dagster."""

import yaml

import rankshift_assets as rankshift
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets_tests.helpers import Local, made_up_cases

COLUMNS = {"risk": "risk", "outcome": "outcome", "time": "time", "id": "case_id"}


def local(folder, cases, source=None, **options):
    cases.to_csv(folder / "new.csv", index=False)
    keys = validation_study(folder / "new.csv", name="watched", **(options or COLUMNS))
    keys["analysis"]["resamples"] = 400
    keys["source"] |= source or {}
    (folder / "watched.yaml").write_text(yaml.safe_dump(keys))
    return Local(folder / "watched.yaml")


def validated(folder, cases, **options):
    (found,) = local(folder, cases, **options).make("validation").result.validation.values()
    return found


def published(study):
    study.make("report")
    return rankshift.load_results(study.project.folder.publish("current", [study.graph.report]))


def later_cases(count=4000, seed=1, year=2020):
    """Half of the deaths are now prevented."""
    cases = made_up_cases(count, seed)
    return cases.assign(year=year, died=cases["died"] * (cases.index % 2), id=cases["id"] + 10_000 * seed)
