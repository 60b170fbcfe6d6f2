"""The `init` command, which writes a first study file."""

import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from rankshift_assets.cli.commands import commands
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import STUDY_ERAS
from rankshift_assets.sources.kinds import replication, starter
from rankshift_assets_tests.helpers import Local, made_up_cases


@pytest.mark.slow
def test_init_on_a_release_gives_a_study_that_runs_as_it_is(synthetic_release, tmp_path):
    (tmp_path / "study.yaml").write_text(starter(synthetic_release.parent))
    local = Local(tmp_path / "study.yaml")
    assert local.project.study.eras == STUDY_ERAS
    assert {size.design for size in local.project.preflight()} == {"random", "temporal", "forward_1", "forward_latest"}


def test_init_fits_the_eras_to_a_release_that_ends_in_2019(synthetic_release, tmp_path):
    shutil.copytree(synthetic_release, tmp_path / "old", ignore=shutil.ignore_patterns("SHA256SUMS.txt"))
    patients = pd.read_csv(path := tmp_path / "old/hosp/patients.csv.gz")
    patients[patients["anchor_year_group"] != "2020 - 2022"].to_csv(path, index=False)
    (tmp_path / "study.yaml").write_text(starter(tmp_path / "old"))
    local = Local(tmp_path / "study.yaml")
    assert (local.project.study.eras.train, local.project.study.eras.test) == ((2008, 2013), (2017, 2019))
    assert {size.design for size in local.project.preflight()} == {"random", "temporal", "forward_latest"}


def test_init_on_a_table_proposes_but_chooses_no_predictor(tmp_path):
    cases = made_up_cases().rename(columns={"ward": 'ward: "a"\n#b'})
    (tmp_path / "my cases.csv").write_text(
        "Our survey;;;;;\n" + cases.to_csv(index=False, sep=";").replace("\n#b", " #b")
    )
    (tmp_path / "study.yaml").write_text(text := starter(tmp_path / "my cases.csv"))
    with pytest.raises(InputError, match="predictors' is missing or empty"):
        load_study(tmp_path / "study.yaml")
    (tmp_path / "study.yaml").write_text(text.replace("# - ", "- "))
    local = Local(tmp_path / "study.yaml")
    source = local.project.study.source
    assert (source.outcome, source.time, source.id, local.project.study.eras.test) == (
        "died",
        "year",
        "id",
        (2018, 2019),
    )
    assert list(local.features()) == ["age", "pressure", 'ward: "a" #b']


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], ("quick", "earlier-admissions", True)), (["--replicate"], ("paper", "this-admission", False))],
)
def test_init_writes_the_leaking_choices_only_to_replicate(synthetic_release, tmp_path, options, expected):
    (tmp_path / "study.yaml").write_text(
        CliRunner().invoke(commands, ["init", str(synthetic_release), *options]).stdout
    )
    study = load_study(tmp_path / "study.yaml")
    assert (study.budget.preset, study.source.comorbidities, study.source.require_stored) == expected
    assert study.source.asks_the_published_question


@pytest.mark.parametrize("name", ["cases.csv", ".", "absent"])
def test_only_mimic_can_be_replicated(tmp_path, name):
    made_up_cases().to_csv(tmp_path / "cases.csv")
    with pytest.raises(InputError, match="--replicate repeats a study of MIMIC-IV"):
        replication(tmp_path / name)
