"""A study's own conditions and signals, and what only the default study gets."""

import re

import numpy as np
import pytest
import yaml

from rankshift_assets.config.study import Study
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.sources.eras import STUDY_ERAS, Eras
from rankshift_assets.sources.mimic.conditions import INCLUDE_COLUMNS
from rankshift_assets.sources.mimic.source import MimicSource
from rankshift_assets.sources.release import Release
from rankshift_assets_tests.helpers import ROOT, Local, write_study
from rankshift_assets_tests.sources.mimic.builder import cohort, removed

PEEP = {"table": "chartevents", "itemids": [220339, 224700], "limits": [0, 40]}
CRP = {"table": "hosp/labevents", "itemids": 50889}


def source(**keys):
    return MimicSource.model_validate({"kind": "mimic-iv", "path": "."} | keys)


@pytest.mark.slow
def test_conditions_apply_in_the_order_written_and_an_unknown_value_fails(mimic):
    mimic.patient(1, age=70).patient(2, age=50, service="CSURG").patient(3, age=80, service="CSURG")
    mimic.patient(4, age=70, race=None).patient(5, age=16).write()
    study = mimic.folder / "study.yaml"
    study.write_text("""
        name: x
        source:
          kind: mimic-iv
          path: release
          include:
            Older: age >= 65
            Medical: NOT surgical_service AND care_unit LIKE '%MICU%'
            Known race: race <> 'UNKNOWN'
    """)
    assert removed(Local(study)) == [("Aged 18 or more", 1), ("Older", 1), ("Medical", 1), ("Known race", 1)]
    assert list(cohort(Local(study)).index) == [1]
    lines = study.read_text().splitlines()
    study.write_text("\n".join([*lines[:6], lines[7], lines[6]]))
    assert removed(Local(study))[1:] == [("Medical", 2)]


def test_a_condition_sees_each_documented_column(mimic):
    mimic.patient(1, admission_location="EMERGENCY ROOM").patient(2, service="SURG")
    known = " AND ".join(f"{name} IS NOT NULL" for name in INCLUDE_COLUMNS)
    typed = "time = 2008 AND era = 'train' AND service = 'MED' AND admission_type = 'EW EMER.' AND patient_id % 2 = 1"
    assert list(cohort(mimic.run(include={"Known": known, "As documented": typed})).index) == [1]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("outcome = 0", "source.include.Mine: there is no column 'outcome'"),
        ("hours_in_icu > 48", "there is no column 'hours_in_icu'"),
        ("age", "not a condition"),
        ("age > 200", "No case is left after the rule 'Mine'"),
        ("age > (SELECT 1)", "cannot hold a query"),
    ],
)
def test_conditions_that_are_refused(mimic, condition, message):
    with pytest.raises(InputError, match=message):
        cohort(mimic.patient(1).run(include={"Mine": condition, "Next": "sex = 'F'"}))


@pytest.mark.slow
def test_extra_signals_reach_both_formats(mimic):
    mimic.patient(1).patient(2).chart(1, 220339, 1, 5).chart(1, 224700, 2.5, 12).chart(1, 220339, 3, 99)
    mimic.chart(1, 220339, 24, 20).chart(1, 220339, -1, 20).lab(1, 50889, 2, comments=">300.").lab(2, 50889, 2)
    mimic.chart(1, 220050, 1, 100).chart(1, 220179, 2, 140)
    arterial = {"table": "chartevents", "itemids": [220050]}
    local = mimic.run(extra_signals={"gcs_like_peep": PEEP, "crp": CRP, "arterial": arterial})
    features = local.features()
    assert features.shape[1] == 260 + 3 * 5
    assert features.loc[201, "gcs_like_peep_first":"gcs_like_peep_mean"].to_list() == [5, 12, 5, 12, 8.5]
    np.testing.assert_equal(features[["crp_max", "crp_ordered"]].to_numpy(), [[300, 1], [np.nan, 1]])
    assert features.loc[201, ["arterial_max", "systolic_pressure_mean"]].to_list() == [100, 120]
    assert features.iloc[:, :260].equals(mimic.open().features())
    hourly = Hourly.read(local.make("hourly_features").path / "hourly.npz")
    assert hourly.channels[22:] == ["arterial", "crp", "gcs_like_peep"]
    np.testing.assert_equal(hourly.values[0, :4, -1], [np.nan, 5, 12, np.nan])
    assert local.make("measurements").problems["extra_signals_measured"] == []
    text = local.project.study.source.describe(local.graph.release).description
    assert "crp (labevents 50889), gcs_like_peep (chartevents 220339, 224700; at least 0; at most 40)" in text


@pytest.mark.slow
def test_a_signal_without_numbers_is_refused_and_one_without_any_in_the_window_warns(mimic):
    mimic.patient(1).chart(1, 220339, 30, 5).lab(1, 50889, 1, value="POSITIVE").write()
    with pytest.raises(InputError, match=r"extra_signals\.crp: in this release no ICU patient has a number"):
        mimic.open(extra_signals={"crp": CRP}).features()
    assert mimic.open(extra_signals={"peep": PEEP}).make("measurements").problems["extra_signals_measured"] == [
        "no case has a value of 'peep' inside the window and the limits"
    ]


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("lactate", CRP, "'lactate' is a built-in signal"),
        ("it's", CRP, "cannot name a signal"),
        ("crp", CRP | {"table": "chartevents"}, "50889 is no item of chartevents"),
        ("fluid", PEEP | {"table": "inputevents"}, "extra_signals.fluid.table: .*'chartevents' or 'labevents'"),
        ("peep", PEEP | {"limits": [40, 0]}, r"\[lowest, highest\]"),
        ("peep", PEEP | {"itemids": []}, "at least 1 item"),
    ],
)
def test_signals_that_are_refused(mimic, name, keys, message):
    with pytest.raises(InputError, match=message):
        mimic.open(extra_signals={name: keys})


def test_the_examples_of_the_manual_and_of_init_are_valid(mimic):
    (example,) = re.findall("```yaml\n(.*?)```", (ROOT / "docs/mimic-studies.md").read_text(), re.S)
    assert len(Study.model_validate(yaml.safe_load(example)).source.extra_signals) == 2
    written = MimicSource.starter(mimic.patient(1).write().folder / "release")
    assert Study.model_validate(yaml.safe_load(written)).source.asks_the_published_question
    other = Study.model_validate(yaml.safe_load(written.replace("outcome: hospital_death", "outcome: long_stay")))
    assert other.source.comorbidities == "earlier-admissions"
    whole = Study.model_validate(yaml.safe_load(re.sub(r"(?m)^  # (?=[a-z_]+:|  )", "  ", written))).source
    assert (len(whole.include), len(whole.extra_signals), whole.comorbidities) == (1, 1, "earlier-admissions")


def test_init_leaves_a_folder_of_other_parquet_files_to_another_source(mimic):
    (mimic.folder / "patients.parquet").touch()
    assert MimicSource.starter(mimic.folder) is None
    assert "kind: mimic-iv" in MimicSource.starter(mimic.patient(1).write().folder)


def test_only_a_new_itemid_scans_the_files_again():
    def scan(**keys):
        snapshot = Snapshot(
            study=Study(name="x", source=source(**keys), algorithms=["lightgbm", "mlp"], budget="quick")
        )
        return Graph(Snapshot.model_validate_json(snapshot.model_dump_json())).data.extract.identity

    first = scan()
    peep = {"peep": PEEP}
    assert scan(outcome="long_stay", include={"Older": "age > 64"}) == first
    assert scan(extra_signals={"arterial": {"table": "chartevents", "itemids": [220050]}}) == first
    assert scan(extra_signals=peep) != first
    assert scan(extra_signals=peep) == scan(extra_signals={"renamed": PEEP | {"limits": [1, 30]}}, outcome="icu_death")


@pytest.mark.parametrize(
    ("keys", "is_default"),
    [
        ({}, True),
        ({"outcome": "hospital_death", "min_stay_hours": 30, "comorbidities": "this-admission"}, True),
        ({"comorbidities": "this-admission", "require_stored": False}, True),
        ({"outcome": "icu_death"}, False),
        ({"include": {"Older": "age > 64"}}, False),
        ({"extra_signals": {"peep": PEEP}}, False),
        ({"window_hours": 12}, False),
        ({"era_rule": "interval"}, False),
        ({"drop_predictors": ["age"]}, False),
    ],
)
def test_only_a_study_of_the_published_question_is_set_beside_the_published_one(keys, is_default):
    study = source(**keys)
    release = Release(label="3.1")
    assert bool(study.describe(release).published) == is_default
    assert [check.name for check in study.readers(STUDY_ERAS, release).cohort.checks()] == (
        ["published_counts"] if is_default else []
    )
    other_eras = Eras(train=(2008, 2013), validation=(2014, 2016), test=(2017, 2022))
    assert study.readers(other_eras, release).cohort.checks() == ()


@pytest.mark.slow
def test_the_stand_in_has_the_shape_of_a_study_whose_items_and_units_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr("rankshift_assets.sources.mimic.source.STAND_IN_PATIENTS", 50)
    real = source(extra_signals={"peep": PEEP, "crp": CRP}, include={"Neuro": "care_unit LIKE 'Neuro%'"})
    stand_in, _ = real.stand_in(tmp_path / "release")
    assert Local(write_study(tmp_path, source=stand_in.model_dump(mode="json"))).features().shape[1] == 270


@pytest.mark.slow
def test_a_signal_of_category_codes_is_refused_and_a_scale_in_words_is_not(mimic):
    charted = {
        223849: {49: "CMV/ASSIST", 11: "CPAP/PSV"},
        223848: {1: "Drager", 2: "Avea"},
        228096: {-2: "-2 Light sedation", 1: "+1 Anxious"},
        224054: {1: "Completely Limited", 4: "No Impairment"},
        227341: {0: "No", 1: "Yes"},
    }
    mimic.patient(1)
    for itemid, words in charted.items():
        for hour, (number, word) in enumerate(words.items()):
            mimic.chart(1, itemid, hour, number, value=word)
    signals = {f"item_{itemid}": {"table": "chartevents", "itemids": itemid} for itemid in charted}
    with pytest.raises(InputError, match="ordered: true") as refusal:
        mimic.run(extra_signals=signals).features()
    assert re.findall(r"item (\d+) is charted", str(refusal.value)) == ["223848", "223849"]
    del signals["item_223849"]
    signals["item_223848"]["ordered"] = True
    features = mimic.open(extra_signals=signals).features()
    assert [features[f"{name}_mean"].item() for name in signals] == [1.5, -0.5, 2.5, 0.5]
