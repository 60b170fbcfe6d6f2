"""A study's own columns, from a file or a query: as rules, predictors, subgroups and the outcome."""

import gzip
import hashlib
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic import coverage
from rankshift_assets_tests.helpers import ROOT, Local, write_study
from rankshift_assets_tests.sources.mimic.builder import cohort, removed

NOREPINEPHRINE = 221906
DOSE = {"path": "own.csv", "predictors": ["dose"]}


@pytest.fixture
def four(mimic):
    """Four patients, with the stays 201 to 204. The second had a vasopressor, and the fourth has no input at all."""
    mimic.patient(1).patient(2).patient(3).patient(4)
    return mimic.drug(1, 225158, 1).drug(2, NOREPINEPHRINE, 0.2).drug(3, 225158, 1).write()


def with_file(mimic, text, **source):
    (mimic.folder / "own.csv").write_text(text)
    return mimic.open(**{"extra_columns": DOSE} | source)


@pytest.mark.slow
def test_a_file_gives_rules_predictors_subgroups_and_the_outcome(four):
    rows = (
        "Stay ID;dose;focus;aki;keep\n204;1,5;lung;no;TRUE\n202.0;;gut;yes;TRUE\n201;2;gut;;TRUE\n203;9;gut;?;FALSE\n"
    )
    extra = {"path": "own.csv", "predictors": ["dose", "focus"]}
    keys = {"include": {"Kept": "keep"}, "subgroups": ["focus", "service"], "outcome": {"column": "aki"}}
    local = with_file(four, rows, extra_columns=extra, **keys)
    assert cohort(local)["outcome"].to_dict() == {2: 1, 4: 0}
    assert local.make("cohort").frame("exclusions").to_numpy().tolist() == [[203, "Kept"], [201, "Outcome recorded"]]
    np.testing.assert_equal(local.features()["dose"].to_numpy(), [np.nan, 1.5])
    assert local.make("hourly_features").frame("features")["focus"].to_list() == ["gut", "lung"]
    groups = local.make("subgroups").frame("subgroups")
    assert groups[["focus", "service"]].to_numpy().tolist() == [["gut", "MED"], ["lung", "MED"]]
    caveats = " ".join(local.project.study.source.describe(local.graph.release).caveats)
    assert "vouches that 'dose', 'focus' and 'keep' used only what was known by hour 24" in caveats


@pytest.mark.slow
def test_a_query_reads_tables_that_nothing_else_reads_and_its_lineage_has_their_checksums(mimic):
    mimic.folder = mimic.folder / "it's [odd]"
    mimic.patient(1).patient(2).patient(3).write()
    procedures = mimic.folder / "release/icu/procedureevents.csv.gz"
    rows = "stay_id,starttime,itemid,value\n201,2150-03-01 11:00:00,225792,90\n202,2150-03-05 11:00:00,225792,100\n"
    procedures.write_bytes(gzip.compress(rows.encode()))
    sql = """
        -- This does not read chartevents.
        SELECT stay_id, max(value) / 2 AS dose, min(starttime) < min(intime) + INTERVAL 1 DAY AS early
        FROM mimiciv_icu.procedureevents JOIN icustays USING (stay_id) GROUP BY stay_id
    """
    local = mimic.open(extra_columns={"sql": sql, "predictors": ["dose", "early"]})
    static = local.make("static_predictors")
    own = static.frame("static_predictors")[["dose", "early"]]
    np.testing.assert_equal(own.to_numpy(), [[45, 1], [50, 0], [np.nan, np.nan]])
    assert static.result.counts["stays_without_a_row_in_extra_columns"] == 1
    assert "fewer than 10 stays of the cohort have no row" in static.problems["extra_columns_coverage"][0]
    (record,) = [file for file in local.make("extra_columns").result.files if file.is_extra]
    checksums = {file.file: file.sha256 for file in record.queried}
    assert record.query == sql.strip()
    assert set(checksums) == {"icustays.csv.gz", "procedureevents.csv.gz"}
    assert checksums["procedureevents.csv.gz"] == hashlib.sha256(procedures.read_bytes()).hexdigest()
    assert local.project.as_last_queried().find_release().identity == local.graph.release.identity


def test_a_change_of_the_file_redoes_only_the_steps_that_read_it(four):
    def identities(local):
        return {asset: steps[-1].identity for asset, steps in local.graph.assets.items()}

    def changed(before, after):
        data_steps = ("release", "extract", "cohort", "measurements", "static_predictors", "reference_scores")
        return [asset for asset in data_steps if identities(before)[asset] != identities(after)[asset]]

    first = with_file(four, "stay_id,dose\n201,1\n202,2\n")
    second = with_file(four, "stay_id,dose\n201,1\n202,3\n")
    assert changed(first, second) == ["static_predictors"]
    assert "extract" not in changed(four.open(), second)
    assert "extract" not in changed(first, four.open(extra_columns=DOSE, include={"Dosed": "dose > 1 AND sofa > 0"}))
    assert first.graph.release.record().has_files_of(second.graph.release)
    assert not first.graph.release.record().is_of(second.graph.release)


@pytest.mark.slow
def test_a_condition_sees_the_predictors_and_the_scores(four):
    four.lab(1, "lactate", 2, 4.0).lab(2, "lactate", 2, 5.0).lab(3, "lactate", 30, 9.0).lab(4, "lactate", 2, 3.0)
    local = four.run(
        include={"Lactate": "Lactate_max > 2", "Organ failure": "sofa >= 2", "Sound heart": "NOT heart_failure"}
    )
    assert list(local.project.cohort()["case_id"]) == [202]
    assert removed(local) == [("Lactate", 1), ("Organ failure", 2)]
    assert "that the rule 'Organ failure' left out have no value" in local.make("cohort").problems["rule_coverage"][-1]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("stay_id,dose\n201,1\n201,2\n", {}, "row 3: repeats an earlier stay"),
        ("stay_id,dose\n201,1\n201,2\n", {"extra_columns": DOSE | {"sql": "FROM my_table"}}, "whether your file"),
        ("stay_id,dose\n201,1\n202,2\n", {"include": {"Ill": "sofa_score > 1"}}, "Did you mean 'sofa'"),
        ("stay_id,dose\n201,1\n999,2\n", {}, "row 3: no ICU stay of this release"),
        ("stay_id,dose\n201,1\n2.0e2,2\n", {}, "row 3: a stay_id is a whole number"),
        ("stay_id,dose\n101,1\n102,2\n", {}, "these are values of hadm_id"),
        ("hadm_id,dose\n101,1\n102,2\n", {}, "has no single column 'stay_id'. To go from hadm_id"),
        ("icustay,dose\n201,1\n202,2\n", {}, "has no single column 'stay_id'"),
        ("stay_id,doses\n201,1\n202,2\n", {}, "no column 'dose' in the header. Did you mean 'doses'"),
        ("stay_id,dose\n201,1\n202,1\n", {}, "same value in every row, and 2 stays of the cohort have no row"),
        ("stay_id,dose,age\n201,1,3\n202,2,4\n", {"include": {"Old": "age > 1"}}, "'age' is both a built-in"),
        ("stay_id,dose\n201,1\n202,2\n", {"include": {"High": "doze > 1"}}, "no column 'doze'.*Did you mean 'dose'"),
        ("stay_id,dose,aki\n201,1,1\n202,2,0\n", {"outcome": {"column": "aki"}}, "2 of the 4 stays .* have no row"),
        ("stay_id,dose\n201,1\n202,2\n", {"outcome": {"column": "aki"}}, "no column 'aki'"),
    ],
)
def test_files_that_are_refused_before_the_scan(four, text, keys, message):
    local = with_file(four, text, **keys)
    with pytest.raises(InputError, match=message):
        local.project.preflight()
    assert not local.store.find(local.graph.data.extract)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT stay_id, itemid AS dose FROM inputevents, range(2)", "result of source.extra_columns.sql.*GROUP BY"),
        ("SELECT stay_id, 1 AS dose FROM mimiciv_derived.sepsis3", "concept of mimiciv_derived"),
        ("SELECT stay_id, 1 AS dose FROM procedureevents", r"procedureevents\.csv\.gz is missing"),
        ("SELECT stay_id, 1 AS dose FROM icustays, read_csv('{folder}/study.yaml')", "A query sees the tables"),
    ],
)
def test_queries_that_are_refused(four, sql, message):
    with pytest.raises(InputError, match=message):
        four.open(extra_columns={"sql": sql.format(folder=four.folder), "predictors": "dose"}).project.preflight()


def test_a_query_that_names_a_patient_is_refused(mimic):
    sql = "SELECT stay_id, 1 AS dose FROM icustays WHERE subject_id <> 10000032"
    local = mimic.patient(10000032).patient(2).run(extra_columns={"sql": sql, "predictors": "dose"})
    with pytest.raises(InputError, match="holds the id of a patient"):
        local.project.preflight()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"extra_columns": {"path": "own.csv"}}, "nothing uses 'extra_columns'"),
        ({"extra_columns": {"predictors": "dose"}}, "give 'path'"),
        ({"extra_columns": DOSE | {"sql": "FROM icustays"}}, "give either 'path' or 'sql'"),
        ({"extra_columns": DOSE | {"predictors": "Lactate Max"}}, "name of a built-in column"),
        ({"extra_columns": DOSE | {"predictors": "hadm_id"}}, "is an identifier"),
        ({"extra_columns": DOSE, "outcome": {"column": "Dose"}}, "'dose' is the outcome column"),
        ({"outcome": {"column": "aki"}}, "needs 'extra_columns'"),
        ({"extra_columns": DOSE, "outcome": "aki"}, "with {column: ...}"),
    ],
)
def test_keys_that_are_refused(mimic, keys, message):
    with pytest.raises(InputError, match=message):
        mimic.open(**keys)


def test_a_flag_that_a_query_sets_to_0_for_half_of_an_era_is_named():
    era = pd.Series(["train", "test"]).repeat(1000).reset_index(drop=True)
    steady = pd.Series(np.arange(2000) % 3 == 0, dtype=float)
    halved = steady.mask(steady.index >= 1500, 0)
    (warning,) = coverage.nonzero_share_changes(pd.DataFrame({"steady": steady, "halved": halved}), era)
    assert "'halved' other than 0 in the test era than in the train era" in warning


@pytest.mark.slow
def test_the_examples_of_the_manual_on_the_open_demo(real_data, tmp_path):
    demo = real_data / "mimic-iv-clinical-database-demo-2.2"
    page = (ROOT / "docs/mimic-columns.md").read_text()
    sepsis, ventilated, vasopressors = (yaml.safe_load(text) for text in re.findall("```yaml\n(.*?)```", page, re.S))

    def opened(example):
        return Local(write_study(tmp_path, source=example["source"] | {"path": str(demo)}, algorithms=None))

    def with_hours(table, *times):
        stays = pd.read_csv(demo / "icu/icustays.csv.gz", usecols=["stay_id", "intime"], parse_dates=["intime"])
        rows = pd.read_csv(demo / f"icu/{table}.csv.gz", parse_dates=list(times), dtype={"value": str}).merge(stays)
        return rows.assign(**{time: (rows[time] - rows["intime"]) / pd.Timedelta(hours=1) for time in times})

    flags = opened(vasopressors).make("static_predictors").frame("static_predictors").set_index("case_id")
    inputs = with_hours("inputevents", "starttime", "endtime").query("endtime > 0 and starttime < 24")
    drugs = [221906, 221289, 229617, 221662, 221749, 229630, 229632, 222315]
    treated = set(inputs["stay_id"][inputs["itemid"].isin(drugs)]) & set(flags.index)
    assert set(flags.index[flags["vasopressor"] == 1]) == treated
    assert f"{len(flags)} stays, {len(treated)} had a vasopressor" in page

    tubes = with_hours("chartevents", "charttime").query("0 <= charttime < 24 and itemid == 226732")
    intubated = set(tubes["stay_id"][tubes["value"] == "Endotracheal tube"]) & set(flags.index)
    assert set(cohort(opened(ventilated))["case_id"]) == intubated
    assert f"{len(flags)} stays, {len(intubated)} are left" in page

    listed = pd.DataFrame({"stay_id": sorted(intubated)})
    listed = listed.assign(focus="lung", hours_to_antibiotic=listed.index, aki=listed.index % 2)
    listed.to_csv(tmp_path / "sepsis.csv", index=False)
    assert set(cohort(opened(sepsis))["case_id"]) <= intubated
