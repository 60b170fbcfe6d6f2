"""Studies that validate an exported model on data from elsewhere, made without Dagster."""

import yaml

from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets_tests.helpers import Local


def validation(folder, cases, model, **options):
    keys = validation_study(cases, name="external", model=model, **options)
    keys["analysis"]["resamples"] = 100
    (folder / "external.yaml").write_text(yaml.safe_dump(keys))
    return Local(folder / "external.yaml")


def facts_of(study):
    return study.make("existing/model").result


def risks_of(study):
    return study.make("existing/model").frame("risks").set_index("case_id")["risk"]
