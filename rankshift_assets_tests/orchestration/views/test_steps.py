from rankshift_assets.orchestration.views.columns import FURTHER_COLUMN, stored_columns
from rankshift_assets.orchestration.views.values import Plot
from rankshift_assets.pipeline.steps.base import table_files
from rankshift_assets.report.cells import Table
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def test_a_validation_shows_its_plot_its_table_and_what_its_columns_hold(tmp_path):
    cases = made_up_cases()
    cases = cases.assign(risk=cases["age"].rank(pct=True) / 2, year=cases["year"].astype(str) + "-06-01")
    study = tmp_path / "study.yaml"
    write_study(tmp_path, cases)
    study.write_text(
        "{name: small, algorithms: [], analysis: {resamples: 100}, existing_models: {old: {column: risk}},"
        " source: {kind: tables, cases: cases.csv, id: id, outcome: died, time: year}}"
    )
    local = Local(study)
    local.make("validation")

    values = local.view("validation")
    plots = [label for label, value in values.items() if isinstance(value, Plot)]
    assert any(isinstance(values.get(label.removesuffix(" plot")), Table) for label in plots)

    steps = local.graph.assets["validation"]
    columns = stored_columns(steps[-1], table_files(local.store, steps))["columns"].schema.columns
    assert FURTHER_COLUMN not in [column.description for column in columns]
