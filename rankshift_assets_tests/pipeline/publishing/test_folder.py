import subprocess

from rankshift_assets_tests.helpers import Local, write_study


def test_git_sees_no_table_of_patients_in_a_studys_folder(tmp_path):
    local = Local(write_study(tmp_path))
    local.make("cohort")
    local.project.folder.publish("preview", [local.graph.data.cohort])
    (local.project.folder.path / "notes.txt").write_text("mine")
    out = local.project.folder.out
    assert list(out.glob("small/results/*/cohort.parquet"))
    subprocess.run(["git", "init", "-q"], cwd=out, check=True)
    untracked = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=out, text=True)
    assert "small/notes.txt" in untracked
    assert ".parquet" not in untracked
