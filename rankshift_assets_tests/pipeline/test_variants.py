"""How a study's sensitivity analyses stand in its graph, and which data they read."""

import yaml

from rankshift_assets.config.loading import load_study, validated
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.pipeline.project import Project
from rankshift_assets.sources.sql import snapshots
from rankshift_assets_tests.helpers import made_up_cases, write_study


def test_adding_an_analysis_changes_no_step_or_key_of_the_main_study_but_its_report(tmp_path):
    alone = Graph(Snapshot(study=load_study(write_study(tmp_path))))
    variants = {"young": {"source": {"include": {"Young": "age < 70"}}}}
    graph = Graph(Snapshot(study=load_study(write_study(tmp_path, sensitivity_analyses=variants))))
    identities = {step.identity for step in graph.own_steps}
    assert {step.asset for step in alone.steps if step.identity not in identities} == {"report", "release_comparison"}
    of_the_variant = {f"sensitivity/young/{asset}" for asset in alone.assets if asset != "release_comparison"}
    assert set(graph.assets) == {*alone.assets, *of_the_variant, "sensitivity_analyses"}


def test_a_shared_query_runs_once_and_another_query_keeps_its_own_snapshot(tmp_path, monkeypatch):
    source = {"tables": {"stays": "cases.csv"}, "cases": {"sql": "SELECT * FROM stays"}}
    variants = {
        "no_ward": {"source": {"predictors": ["age", "pressure"]}},
        "young": {"source": {"cases": {"sql": "SELECT * FROM stays WHERE age < 70"}}},
    }
    project = Project(load_study(write_study(tmp_path, source=source, sensitivity_analyses=variants)), tmp_path / "out")
    queries_run = []
    write_result = snapshots.write_result

    def noting_the_query(name, sql, *arguments, **options):
        queries_run.append(sql)
        write_result(name, sql, *arguments, **options)

    monkeypatch.setattr(snapshots, "write_result", noting_the_query)
    snapshot = project.snapshot()
    assert snapshot.variants["no_ward"].release == snapshot.release != snapshot.variants["young"].release
    later = project.as_last_queried()
    assert len(later.cohort()) == len(made_up_cases())
    assert len(later.variants["young"].cohort()) == (made_up_cases()["age"] < 70).sum()
    assert queries_run == [source["cases"]["sql"], variants["young"]["source"]["cases"]["sql"]]


def test_a_query_on_mimic_is_shared_only_by_analyses_of_the_same_release(tmp_path):
    keys = yaml.safe_load("""
        name: mimic
        source:
          kind: mimic-iv
          path: release
          extra_columns: {sql: SELECT stay_id FROM icustays}
          include: {Listed: in_extra_columns}
        sensitivity_analyses:
          short: {source: {window_hours: 12}}
          elsewhere: {source: {path: another_release}}
    """)
    study = validated(keys, tmp_path)
    assert study.variant("short").source.queries == study.source.queries != study.variant("elsewhere").source.queries
