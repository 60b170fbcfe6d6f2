"""A model of MIMIC-IV takes another hospital's tables, and says what they lack and what seems to be in another unit."""

import re

import numpy as np
import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.input_rules import GCS_PARTS
from rankshift_assets.sources.tables.plain_tables import PlainTables

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def loaded(model):
    return rankshift.load_model(model)


def scaled(measurements, signal, factor):
    return measurements.assign(value=measurements["value"] * np.where(measurements["signal"] == signal, factor, 1))


@pytest.mark.parametrize("folder", ["model", "tested_model"])
def test_a_release_and_plain_tables_give_the_same_risks(folder, request, synthetic_release, cases, measurements):
    exported = rankshift.load_model(request.getfixturevalue(folder))
    from_release = exported.predict(synthetic_release).set_index("case_id")["risk"]
    from_tables = exported.predict(cases, measurements.sample(frac=1, random_state=0))["risk"]
    assert from_tables.std() > 1e-3
    np.testing.assert_allclose(from_tables, cases["case_id"].map(from_release), rtol=0, atol=1e-5)


def test_plain_tables_give_the_features_of_training(loaded, study, cases, measurements):
    _, inputs = loaded.read({"cases": cases, "measurements": measurements}, layout=PlainTables.standard(24))
    assert (measurements["hour"] >= 24).any()
    assert (measurements.query("signal == 'temperature'")["value"] > 70).any()
    expected = study.features().reset_index(drop=True)[loaded.recipe.inputs]
    pd.testing.assert_frame_equal(inputs.table()[loaded.recipe.inputs], expected, rtol=1e-12)


def test_one_case_has_its_risk_in_a_batch(loaded, cases, measurements):
    alone = loaded.predict(cases[:1], measurements[measurements["case_id"] == cases["case_id"][0]])
    pd.testing.assert_frame_equal(alone, loaded.predict(cases, measurements)[:1])


def test_lacking_inputs_are_named_with_their_importance_and_must_be_accepted(loaded, model, cases, measurements):
    importance = loaded.recipe.input_facts.importance
    fewer = (cases.drop(columns="age"), measurements[measurements["signal"] != "lactate"])
    with pytest.raises(InputError, match="--accept-missing") as refusal:
        loaded.predict(*fewer, accept_drift=True)
    sentence = str(refusal.value).splitlines()[0]
    assert f"lack 2 of the model's inputs, with {importance['age'] + importance['lactate']:.1%} of" in sentence
    assert f"lactate ({importance['lactate']:.1%})" in sentence
    scored = loaded.score(*fewer, accept_missing=True)
    assert sentence in scored.warnings
    blank = loaded.predict(cases.assign(age=np.nan), fewer[1], accept_missing=True)
    np.testing.assert_array_equal(scored.risks["risk"], blank["risk"])
    assert sum(importance.values()) == pytest.approx(1, abs=0.005)
    card = (model / "MODEL_CARD.md").read_text()
    assert re.search(
        rf"\| lactate \| mmol/L; kept if at least 0.1 and at most 40 \|.*{importance['lactate']:.1%}", card
    )


def test_a_total_of_the_coma_scale_stands_in_for_its_parts(loaded, cases, measurements):
    motor = measurements[measurements["signal"] == "gcs_motor"]
    only_motor = pd.concat([measurements[~measurements["signal"].isin(GCS_PARTS)], motor])
    with pytest.raises(InputError, match="gcs_total"):
        loaded.predict(cases, only_motor)
    totals = motor.assign(signal="gcs_total", value=7.0)
    for rows, is_given in [(only_motor, True), (measurements, False)]:
        origins = {"cases": cases, "measurements": pd.concat([rows, totals])}
        _, inputs = loaded.read(origins, layout=PlainTables.standard(24))
        assert (np.nanmax(inputs.columns["gcs_total_max"]) == 7) == is_given


@pytest.mark.parametrize(
    ("signal", "factor", "evidence"),
    [
        ("urea_nitrogen", 0.357, "has a median of about"),
        ("bilirubin", 17.1, "has a median of about"),
        ("haemoglobin", 0.62, "has a median of about"),
        ("haemoglobin", 10, "has about 100% of its values outside"),
        ("spo2", 0.01, "has a median of about"),
    ],
)
def test_another_unit_is_refused(loaded, cases, measurements, signal, factor, evidence):
    with pytest.raises(InputError, match=f"'{signal}' {evidence}"):
        loaded.predict(cases, scaled(measurements, signal, factor), accept_missing=True)


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("sex", lambda sex: sex + 1, "column 'sex', row .* only 1, 0 or a blank"),
        ("sex", lambda sex: sex.map({0: "F", 1: "M"}), "column 'sex', row .* 1 for male"),
        ("weight", lambda weight: weight * 2.2, "'weight' has a median of about"),
        ("hour", lambda hour: hour / 24, "Give the times as hours"),
        ("hour", lambda hour: hour * 60, "holds minutes"),
    ],
)
def test_other_codes_and_units_of_time_are_refused(loaded, cases, measurements, column, change, message):
    tables = [
        table.assign(**{column: change(table[column])}) if column in table else table for table in (cases, measurements)
    ]
    with pytest.raises(InputError, match=message):
        loaded.predict(*tables, accept_missing=True)


def test_one_reading_outside_the_limits_is_counted(loaded, cases, measurements):
    rows = pd.DataFrame({"case_id": cases["case_id"][:1], "hour": 1, "signal": "haemoglobin", "value": 120})
    assert any(
        "outside the limits" in text and "haemoglobin (1)" in text for text in loaded.score(cases[:1], rows).warnings
    )
