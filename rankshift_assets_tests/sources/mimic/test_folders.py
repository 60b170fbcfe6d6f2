"""Which of several releases is the newest."""

import hashlib
import shutil

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Checksums, ends_in_mid_row
from rankshift_assets.sources.mimic import folders
from rankshift_assets.sources.mimic.locate import find_release


@pytest.fixture
def add(mimic):
    def add(name, label=None):
        mimic.patient(len(mimic.intime) + 1).write()
        path = shutil.copytree(mimic.folder / "release", mimic.folder / "all" / name)
        if label:
            (path / "CHANGELOG.txt").write_text(f"Changes in MIMIC-IV v{label}.\n")
        return path

    return add


def find(tmp_path, up_to_bytes=None):
    return find_release(tmp_path / "all", Checksums(tmp_path / "checksums", up_to_bytes))


@pytest.mark.parametrize("up_to_bytes", [None, 0])
def test_an_unlabelled_3_1_is_known_by_its_checksums_beside_a_labelled_2_2(add, tmp_path, monkeypatch, up_to_bytes):
    add("z", "2.2")
    newer = add("a")
    assert "a has no label" in find(tmp_path).notes[0]
    known = {name: hashlib.sha256((newer / name).read_bytes()).hexdigest()[:16] for name in folders.SHA256_OF_3_1}
    monkeypatch.setattr(folders, "SHA256_OF_3_1", known)
    release = find(tmp_path, up_to_bytes)
    assert (release.label, release.picked_in, release.notes) == ("3.1", newer, [])


@pytest.mark.parametrize("newest", ["3.1", "mimic-iv-3.1/files", "v3"])
def test_without_labels_a_version_in_the_name_outranks_a_year(add, tmp_path, newest):
    for name in ("2.2", "backup-2023", newest):
        add(name)
    release = find(tmp_path)
    assert release.picked_in == tmp_path / "all" / newest
    assert ["backup-2023 has no version" in note for note in release.notes] == [True]


@pytest.mark.parametrize(("older", "newer"), [("3.0", "3.1"), ("2023-01", "2024-01")])
@pytest.mark.parametrize("mishap", [shutil.rmtree, lambda path: (path / "icu/icustays.csv.gz").unlink()])
def test_unlabelled_releases_do_not_step_back_either(add, tmp_path, older, newer, mishap):
    add(older)
    first = find(tmp_path).record()
    path = add(newer)
    find(tmp_path).require_no_step_back(iter([first]))
    second = find(tmp_path).record()
    mishap(path)
    with pytest.raises(InputError, match="not taken back"):
        find(tmp_path).require_no_step_back(iter([second, first]))


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("a,b,c\n1,2,3\n4,5", True),
        ("a;b;c\r\n1,5;2;3\r\n4", True),
        ("a,b,c\n1,2,3\n4,5,6", False),
        ('a,b,c\n"1,1",2,3\n4,5,6', False),
        ("a,b,c\n1,2,3\n(1 row)\n", False),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_row_is_cut_if_it_is_unended_and_short(tmp_path, text, cut, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert ends_in_mid_row(tmp_path / "t.csv") is cut


@pytest.mark.parametrize(
    ("readme", "label"),
    [
        ("Patient demographics and stays.", "3.1"),
        ("The full data, and not the MIMIC-IV demo.", "3.1"),
        ("=====\nMIMIC-IV Clinical Database Demo\n=====", "demo"),
    ],
)
def test_only_the_demos_own_readme_marks_the_demo(add, tmp_path, readme, label):
    (add("a", "3.1") / "README.txt").write_text(readme)
    assert find(tmp_path).label == label


def test_a_partial_copy_blocks_synthetic_releases_only_if_it_says_that_it_is_real(add, tmp_path):
    (add("whole") / "SYNTHETIC.json").write_text('{"release": "3.2"}')
    partial = add("abandoned")
    with pytest.raises(InputError, match="abandoned has no label"):
        find(tmp_path)
    (partial / "icu/chartevents.csv.gz").unlink()
    release = find(tmp_path)
    assert release.label == "3.2 (synthetic)"
    assert release.notes == [f"Passed over: {partial} is not complete, and has no label."]
    (partial / "CHANGELOG.txt").write_text("Changes in MIMIC-IV v3.1.\n")
    with pytest.raises(InputError, match=r"is missing\.\n.*whole is synthetic"):
        find(tmp_path)


def test_a_newer_release_with_an_empty_chart_is_passed_over_by_name(add, tmp_path):
    add("old", "3.1")
    chart = add("new", "3.2") / "icu/chartevents.csv.gz"
    pd.read_csv(chart, nrows=0).to_csv(chart, index=False)
    release = find(tmp_path)
    assert release.label == "3.1"
    assert "icu/chartevents has a header and no rows" in release.notes[0]
