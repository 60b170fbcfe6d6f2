"""New cases are read by the schema that training settled, so no risk depends on the other rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets import load_model, load_results
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

pytestmark = pytest.mark.slow
RNG, PLAIN = np.random.default_rng(0), made_up_cases(500)
DIED = PLAIN["died"]
CASES = (
    PLAIN.assign(
        urine=[f"{each:,}".replace(",", ".") for each in RNG.integers(30, 250, 500) * 10 + 100 * DIED],
        dip=np.where(RNG.random(500) < 0.3 + 0.3 * DIED, "+", "-"),
        seen=pd.Series(pd.Timestamp("2009-01-01") + pd.to_timedelta(RNG.integers(300, size=500), "D"))
        .dt.strftime("%d/%m/%Y")
        .mask(RNG.random(500) < 0.3, ""),
        doses=RNG.integers(0, 9, 500) + DIED,
        unit=RNG.choice(["Intensivpflege", "Säuglinge"], 500),
    )
    .astype(str)
    .replace(r"^(\d+)\.(\d)$", r"\1,\2", regex=True)
)
ROWS = pd.concat(
    pd.DataFrame({"id": PLAIN["id"], "what": what, "hour": 1, "value": (RNG.normal(5, 1, 500) + DIED).round(2)})[at::2]
    for at, what in enumerate(["lactate", "pulse"])
).astype(str)
SOURCE = {
    "derive": {"month": "month(seen)", "pairs": "doses // 2", "is_east": "(ward = 'east')::INT"},
    "predictors": ["age", "urine", "dip", "month", "pairs", "is_east", "unit"],
    "measurements": {
        "path": "long.csv",
        "signal": "what",
        "value": "value",
        "hour": "hour",
        "window_hours": 2,
        "format": {"decimal": "."},
    },
}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    CASES.to_csv(folder / "cases.csv", sep=";", index=False)
    ROWS.to_csv(folder / "long.csv", index=False)
    return Local(write_study(folder, source=SOURCE, **CHEAPEST))


@pytest.fixture(scope="module")
def stored(local):
    rows = load_results(local.publish()).predictions.query(
        "design == 'temporal' and algorithm == 'logistic_regression'"
    )
    return rows.set_index("case_id")["risk"]


@pytest.fixture(scope="module")
def score(local, stored):
    folder = local.project.study.folder
    export(local.project, folder / "model", "logistic_regression", tested=True)
    model = load_model(folder / "model")

    def risks(cases, rows=ROWS, sep=";"):
        cases.drop(columns=["died", "year"]).to_csv(folder / "new.csv", sep=sep, index=False)
        return model.score(folder / "new.csv", rows[rows["id"].isin(cases["id"])]).risks.set_index("case_id")["risk"]

    return risks


@given(data=st.data())
def test_a_risk_is_the_same_alone_and_in_any_batch(score, stored, data):
    ids = data.draw(st.lists(st.sampled_from(list(stored.index)), min_size=1, max_size=4, unique=True))
    stranger = CASES[:1].assign(id="1", doses="2,5", dip="++", seen="2009-01-31")[: data.draw(st.integers(0, 1))]
    found = score(pd.concat([CASES[PLAIN["id"].isin(ids)], stranger]), sep=data.draw(st.sampled_from(";,\t")))
    np.testing.assert_allclose(found[ids], stored[ids], rtol=1e-6)


@given(data=st.data())
def test_a_frame_of_typed_columns_gives_the_risks_of_its_file(local, score, data):
    model, count = load_model(local.project.study.folder / "model"), data.draw(st.integers(1, 3))
    cells = {
        "age": [40, 61.5, np.nan, -1],
        "dip": ["+", "-", " +", "NA", None, "++"],
        "unit": ["Intensivpflege", "Säuglinge", "SÄUGLINGE", None],
    }
    drawn = {
        name: data.draw(st.lists(st.sampled_from(each), min_size=count, max_size=count)) for name, each in cells.items()
    }
    frame = CASES[:count][::-1].assign(urine="900", **drawn)
    found = model.score(frame, ROWS[ROWS["id"].isin(frame["id"])]).risks
    np.testing.assert_allclose(found["risk"], score(frame, sep=","))


def test_letter_case_decomposed_letters_and_a_total_change_nothing(score, stored):
    cases = CASES[PLAIN["id"].isin(stored.index)]
    respelt = cases.assign(
        ward=cases["ward"].str.upper(),
        dip=cases["dip"].replace("+", "\N{FULLWIDTH PLUS SIGN}"),
        unit=cases["unit"].str.normalize("NFD"),
    )
    found = score(pd.concat([respelt, pd.DataFrame({"id": ["Total"], "urine": ["123.456"]})]))
    pd.testing.assert_series_equal(found, stored.sort_index(), rtol=1e-6)


@pytest.mark.parametrize(("column", "value"), [("urine", "much"), ("seen", "12/31/2009"), ("doses", "two")])
def test_what_the_schema_cannot_read_is_refused_by_name(score, column, value):
    with pytest.raises(InputError, match=f"column '{column}', row 2"):
        score(CASES[:1].assign(**{column: value}))


def test_a_renamed_signal_is_refused_and_a_case_without_any_is_scored(score):
    with pytest.raises(InputError, match="there is no 'lactate'"):
        score(CASES[:2], ROWS.replace("lactate", "lactic acid"))
    assert score(CASES[:2], ROWS[ROWS["what"] == "pulse"])[770_001] == pytest.approx(
        score(CASES[:1], ROWS[:0])[770_001]
    )


def test_the_plan_shows_the_schema_and_the_outcomes_over_time(local):
    plan = make_plan(local.project)
    read_as = {row.column: row.read_as for row in plan.input.columns}
    assert read_as["urine"] == "number, decimal comma, grouped thousands"
    assert (read_as["seen"], read_as["dip"]) == ("date, day-month-year", "category, a dash is a value")
    assert [row.cases for row in plan.over_time] == PLAIN.groupby("year").size().to_list()


def test_a_case_without_measurements_beside_those_of_others_has_its_risk_in_a_batch(local, score):
    model = load_model(local.project.study.folder / "model")
    of_others = ROWS[ROWS["id"] != CASES["id"][0]]
    alone = model.score(CASES[:1].assign(urine="900"), of_others).risks
    in_batch = model.score(CASES[:3].assign(urine="900"), of_others).risks
    pd.testing.assert_frame_equal(alone, in_batch[:1], rtol=1e-6)
