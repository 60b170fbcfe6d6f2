"""Values that read well and cannot be what they seem are refused, and sound ones that resemble them are not."""

import duckdb
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import yaml

from rankshift_assets import compare
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.project import collecting_input_errors
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets.sources.checks import sentinel_codes
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets.sources.tables.months import improbable_months
from rankshift_assets.sources.units import find_unit_change
from rankshift_assets_tests.analysis.planted import binormal_predictions
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

COUNT = 900
DAYS = pd.Series(pd.date_range("2016-01-01", periods=COUNT))
CASES = made_up_cases(COUNT).assign(year=DAYS)
IS_LATER = DAYS >= "2017-06-01"
LONG = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 4}


def features(folder, cases, /, **source):
    return Local(write_study(folder, cases, source)).features()


def drawn(median, spread, seed=0):
    return pd.Series(np.random.default_rng(seed).lognormal(np.log(median), spread, COUNT)).round(2)


@pytest.mark.parametrize(
    ("values", "convert", "factor"),
    [
        (drawn(13, 0.13), lambda grams: 10 * grams, 10),
        (drawn(13, 0.13), lambda grams: 0.62 * grams, 0.62),
        (drawn(90, 0.4), lambda micromoles: micromoles / 88.4, 1 / 88.4),
        (drawn(75, 0.2), lambda kilograms: 2.2 * kilograms, 2.2),
        (drawn(37, 0.02), lambda celsius: 1.8 * celsius + 32, 2.66),
        (drawn(5, 1.0), lambda milligrams: 10 * milligrams, 10),
    ],
)
@pytest.mark.parametrize("changed", [IS_LATER, DAYS.between("2017-06-01", "2017-10-31")])
def test_a_change_of_unit_is_found_with_its_date_and_factor(values, convert, factor, changed):
    change = find_unit_change(values.mask(changed, convert(values)), DAYS)
    edges = {DAYS[changed].min(): factor, DAYS[changed].max(): 1 / factor}
    edge = min(edges, key=lambda day: abs(day - change.time))
    assert abs(change.time - edge).days <= 15
    assert change.after / change.before == pytest.approx(edges[edge], rel=0.5)


def test_chance_a_trend_and_an_interest_rate_are_no_change_of_unit():
    for seed in range(100):
        assert find_unit_change(drawn(5, [0.1, 0.5, 1.5, 3][seed % 4], seed), DAYS) is None
    assert find_unit_change(drawn(5, 0.1) * np.geomspace(1, 10, COUNT), DAYS) is None
    rate = np.where(IS_LATER, np.linspace(2.2, 0.7, COUNT), np.linspace(5.5, 4, COUNT))
    assert find_unit_change(pd.Series(rate).round(3), DAYS) is None
    sorted_within_years = drawn(5, 1.5).groupby(DAYS.dt.year).transform(np.sort)
    assert find_unit_change(sorted_within_years, DAYS.dt.year) is None


def test_a_predictor_in_two_units_is_refused_until_it_is_converted_or_vouched_for(tmp_path):
    grams = drawn(13, 0.13)
    cases = CASES.assign(hb=grams.mask(IS_LATER, 10 * grams))
    with pytest.raises(
        InputError, match=r"'hb' steps from a median of about 13 to about 130 on 2017-06-01.*'same_unit'"
    ):
        features(tmp_path, cases, predictors=["hb"])
    converted = features(tmp_path, cases, predictors=["hb"], derive={"hb": "if(year >= '2017-06-01', hb / 10, hb)"})
    np.testing.assert_allclose(converted["hb"], grams)
    np.testing.assert_allclose(features(tmp_path, cases, predictors=["hb"], same_unit=["hb"])["hb"], cases["hb"])


def test_a_change_to_fahrenheit_is_not_given_as_a_factor():
    celsius = drawn(36.9, 0.003)
    change = find_unit_change(celsius.mask(IS_LATER, 1.8 * celsius + 32), DAYS)
    assert change.in_words == "steps from a median of about 37 to about 98 on 2017-06-01"


def test_a_signal_in_two_units(tmp_path):
    value = drawn(1, 0.3) * np.where(IS_LATER, 88.4, 1)
    pd.DataFrame({"id": CASES["id"], "what": "creatinine", "hour": 1, "value": value}).to_csv(tmp_path / "long.csv")
    with pytest.raises(InputError, match=r"'creatinine' steps from a median of about \S+ to about \d+ on 2017-06-01"):
        features(tmp_path, CASES, measurements=LONG)
    vouched = features(tmp_path, CASES, measurements=LONG, same_unit=["creatinine"])
    np.testing.assert_allclose(vouched["creatinine_max"], value)


@pytest.mark.parametrize(
    ("file", "labels"),
    [
        ("cases.sav", {8: "Don't know", 9: "Refused"}),
        ("cases.sav", {7: "Not applicable"}),
        ("cases.dta", {8: "Weiss nicht"}),
        ("cases.dta", {-20: "Ne sait pas"}),
    ],
)
def test_labelled_codes_among_numbers(tmp_path, file, labels):
    pain = np.resize([*range(7), *labels], COUNT)
    write = pyreadstat.write_sav if file.endswith("sav") else pyreadstat.write_dta
    cases = made_up_cases(COUNT).assign(pain=pain)
    write(cases, tmp_path / file, variable_value_labels={"pain": {0: "None", 6: "Worst"} | labels})
    keys = {"cases": file, "predictors": ["pain"]}
    for more in ({}, {"predictors": ["twice"], "derive": {"twice": "2 * pain"}}):
        with pytest.raises(InputError, match=rf"'pain'.*labels {min(labels)} \(.*'missing'"):
            features(tmp_path, None, **keys | more)
    known = features(tmp_path, None, missing={"pain": list(labels)}, **keys)["pain"]
    np.testing.assert_equal(known.to_numpy(), np.where(np.isin(pain, list(labels)), np.nan, pain))
    assert features(tmp_path, None, not_missing={"pain": list(labels)}, **keys)["pain"].to_list() == list(pain)


def test_labelled_ends_of_a_scale_are_numbers(tmp_path):
    cases = made_up_cases(COUNT).assign(pain=np.resize(range(7), COUNT), years=np.resize([*range(60, 80), 90], COUNT))
    labels = {"pain": {0: "None", 5: "Severe", 6: "Worst"}, "years": {90: "90 or more"}}
    pyreadstat.write_sav(cases, tmp_path / "cases.sav", variable_value_labels=labels)
    read = features(tmp_path, None, cases="cases.sav", predictors=["pain", "years"])
    assert read.max().to_list() == [6, 90]


@pytest.mark.parametrize(
    ("usual", "codes", "are_codes"),
    [
        (range(1, 200), range(990, 1000), True),
        (range(1, 200), [888, 988, 989, 990, 991, 992, 993, 994], True),
        (range(30), [95, 96, 97, 98, 99], True),
        (np.arange(0.5, 20, 0.5), [99.7, 99.8, 99.9], True),
        (range(-20, 20), range(-9999, -9990), True),
        (range(80, 90), range(90, 100), False),
        (range(60, 1200, 3), range(990, 1000), False),
        ([*range(85, 90), 100], range(90, 100), False),
    ],
)
def test_runs_of_codes_for_unknown(usual, codes, are_codes):
    counts = pd.Series([*usual, *codes] * 20, dtype=float).value_counts()
    assert sentinel_codes(counts) == ([str(code) for code in codes] if are_codes else [])


@pytest.mark.parametrize(
    "codes",
    [
        ["00.66", "36.15", "81.54"],
        ["038.9", "38.9", "428.0"],
        ["36.1", "36.10", "45.13"],
        ["250.0", "250.00", "250", *(f"{code}.1" for code in range(300, 800, 20))],
    ],
)
def test_dotted_codes(tmp_path, codes):
    cases = CASES.assign(code=np.resize(codes, COUNT))
    with pytest.raises(InputError, match=r"'code'.*'categorical'"):
        features(tmp_path, cases, predictors=["code"])
    keys = {"predictors": ["code"], "categorical": ["code"]}
    assert features(tmp_path, cases, **keys)["code"].to_list() == cases["code"].to_list()
    queried = Local(
        write_study(tmp_path, cases, keys | {"tables": {"stays": "cases.csv"}, "cases": {"sql": "FROM stays"}})
    )
    assert queried.features()["code"].to_list() == cases["code"].to_list()
    numbers = features(tmp_path, cases, predictors=["code"], derive={"code": 'CAST("code" AS DOUBLE)'})
    assert numbers["code"].to_list() == cases["code"].astype(float).to_list()


@pytest.mark.parametrize("values", [drawn(7.4, 0.008), drawn(1.1, 0.5), drawn(70, 0.2)])
@pytest.mark.parametrize("is_fixed", [True, IS_LATER])
def test_laboratory_values_with_fixed_decimals_are_numbers(tmp_path, values, is_fixed):
    cases = CASES.assign(test=np.where(is_fixed, values.map("{:.2f}".format), values.map(str)))
    assert features(tmp_path, cases, predictors=["test"])["test"].to_list() == values.to_list()


@pytest.mark.parametrize("patient", [None, "person"])
def test_rows_that_were_loaded_twice_under_new_ids(tmp_path, patient):
    cases = CASES.assign(person=CASES.index)
    twice = pd.concat([cases, cases[::3].assign(id=cases["id"] + 5000)])
    with pytest.raises(InputError, match=r"300 of 1,200 rows repeat.*under other ids.*source\.duplicates"):
        features(tmp_path, twice, patient=patient)
    assert len(features(tmp_path, twice, patient=patient, duplicates="keep")) == 1200
    assert features(tmp_path, twice, patient=patient, duplicates="drop").index.to_list() == CASES["id"].to_list()


def test_a_log_of_risks_that_was_loaded_twice(tmp_path):
    cases = CASES.assign(risk=drawn(0.1, 0.5))
    twice = pd.concat([cases, cases[::3].assign(id=cases["id"] + 5000)])
    twice.to_csv(tmp_path / "cases.csv", index=False)
    keys = validation_study(tmp_path / "cases.csv", name="check", risk="risk", outcome="died", time="year", id="id")
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    with pytest.raises(InputError, match="300 of 1,200 rows repeat"):
        Local(tmp_path / "study.yaml").make("existing/risk")


def busy_log(digits, days, seed=0):
    """Return 1,500 risks, with several on each day."""
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 6, 1500).round(digits)
    day = DAYS[rng.choice(np.arange(0, 360, days), 1500)].to_numpy()
    return pd.DataFrame({"risk": risk, "died": rng.binomial(1, risk), "day": day})


def scored_log(folder, log, **options):
    log.assign(id=range(len(log))).to_csv(folder / "log.csv", index=False)
    keys = validation_study(folder / "log.csv", name="check", risk="risk", outcome="died", time="day", **options)
    (folder / "study.yaml").write_text(yaml.safe_dump(keys))
    return Local(folder / "study.yaml").make("existing/risk").frame("risks")


@pytest.mark.parametrize(("digits", "copied", "id"), [(4, 1500, None), (4, 1500, "id"), (12, 360, None)])
def test_copies_in_a_log_with_several_risks_a_day(tmp_path, digits, copied, id):
    log = busy_log(digits, 1).drop_duplicates()
    twice = pd.concat([log, log[:copied]])
    with pytest.raises(InputError, match=f"{len(twice) - len(log):,} of {len(twice):,} rows repeat"):
        scored_log(tmp_path, twice, id=id)
    kept = scored_log(tmp_path, twice, id=id, duplicates="drop" if id else "keep")
    assert len(kept) == len(log if id else twice)


@pytest.mark.parametrize(("digits", "days"), [(1, 1), (2, 1), (3, 7), (3, 30), (4, 180)])
def test_rounded_risks_and_coarse_times_repeat_by_chance(tmp_path, digits, days):
    assert len(scored_log(tmp_path, busy_log(digits, days))) == 1500


def test_one_patients_like_cases_in_a_year_and_chance_repeats_stay(tmp_path):
    cases = made_up_cases(COUNT).assign(person=range(COUNT))
    returning = pd.concat([cases, cases[::3].assign(id=cases["id"] + 5000)])
    assert len(features(tmp_path, returning, patient="person")) == 1200
    assert len(features(tmp_path, cases, predictors=["ward"], duplicates="drop")) == COUNT


@pytest.mark.parametrize("months", [["2017-04", "2017-05", "2017-06"], ["2016-02", "2016-09", "2017-05", "2018-01"]])
@pytest.mark.parametrize("usual", [0, 1])
def test_months_without_the_rarer_outcome(tmp_path, months, usual):
    is_rare = (CASES["died"] == 1) & ~DAYS.dt.strftime("%Y-%m").isin(months)
    cases = CASES.assign(died=np.where(is_rare, 1 - usual, usual))
    with pytest.raises(InputError, match=rf"'year': none of the \d+ cases of {', '.join(months)} is .*swapped"):
        features(tmp_path, cases)
    assert len(features(tmp_path, cases, months_confirmed=months)) == COUNT


def test_chance_leaves_months_without_outcomes():
    rng = np.random.default_rng(0)
    for cases, risk in [(1, 0.3), (10, 0.02), (60, 0.01), (60, 0.06), (500, 0.002)] * 40:
        sizes = rng.poisson(cases, 120) + 1
        assert improbable_months(pd.DataFrame({"cases": sizes, "events": rng.binomial(sizes, risk)})) == []


@pytest.mark.parametrize("codes", [[38003563, 38003564], [0.1234561, 0.1234562]])
def test_long_codes_are_subgroups_of_their_own(tmp_path, codes):
    local = Local(write_study(tmp_path, CASES.assign(group=np.resize(codes, COUNT)), {"subgroups": ["group"]}))
    assert set(local.make("subgroups").frame("subgroups")["group"]) == set(map(str, codes))


def test_close_large_numbers_have_four_quartiles(tmp_path):
    local = Local(write_study(tmp_path, CASES.assign(group=38_000_000 + CASES.index), {"subgroups": ["group"]}))
    assert local.make("subgroups").frame("subgroups")["group"].value_counts().between(150, 300).to_list() == [True] * 4


def test_predicted_classes_are_not_ranked():
    rows = binormal_predictions({design: {"a": 1.0, "b": 1.2} for design in ("random", "temporal")}, seeds=1)
    rows["risk"] = rows["risk"].mask(rows["algorithm"] == "b", (rows["risk"] > 0.2).astype(float))
    with pytest.raises(InputError, match="risks of b are only 0 and 1"):
        compare(rows)


def test_a_new_case_may_have_none_of_the_measurements(tmp_path):
    rows = pd.DataFrame({"id": CASES["id"][1:], "what": "urea", "hour": 1, "value": 5.0})
    rows.to_csv(tmp_path / "long.csv")
    local = Local(write_study(tmp_path, CASES, {"measurements": LONG}))
    signals = [Signal(**signal) for signal in local.make("measurements").json("signals")]
    learnt = FittedSchema(static={}, signals=signals, columns=[], other_signals=False, of_source={})

    def new_cases(cases):
        origins = {"cases": cases, "measurements": rows}
        context = ReadContext(local.graph.release, duckdb.connect, extract=tmp_path, scratch=tmp_path, origins=origins)
        return local.graph.study.source.new_cases(context, local.graph.study.eras, learnt)

    alone = new_cases(CASES[:1])
    assert (len(alone.static), len(pd.read_parquet(alone.rows))) == (1, 0)
    with pytest.raises(InputError, match="no id is that of a case"):
        new_cases(CASES.assign(id=CASES["id"] + 5000))


@pytest.mark.parametrize(
    ("change", "risk", "message"),
    [
        ({"risk": 100 * drawn(0.1, 0.3)}, "risk", "divide a percentage by 100"),
        ({"risk": drawn(0.1, 0.3).astype(object).mask(CASES.index == 5, "pending")}, "risk", "row 7: not a number"),
        ({"risk": drawn(0.1, 0.3).mask(CASES.index == 5, -1)}, "risk", "row 7: a risk lies between 0 and 1"),
        ({}, "rsk", "no column 'rsk'"),
        ({"year": 44_650 + CASES.index}, "risk", "a spreadsheet's count of days"),
        ({"year": 1_650_000_000 + 9000 * CASES.index}, "risk", "a count of seconds"),
    ],
)
@pytest.mark.parametrize("id", ["id", None])
def test_a_fault_in_a_table_to_validate_gives_one_line(tmp_path, change, risk, message, id):
    CASES.assign(risk=drawn(0.1, 0.3)).assign(**change).to_csv(tmp_path / "cases.csv", index=False)
    keys = validation_study(tmp_path / "cases.csv", name="check", risk=risk, outcome="died", time="year", id=id)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    local = Local(tmp_path / "study.yaml")
    with pytest.raises(InputError, match=message) as refusal, collecting_input_errors(local.project):
        local.make("validation")
    assert len(str(refusal.value).splitlines()) == 1
