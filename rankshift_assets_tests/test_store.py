import errno
import json

import duckdb
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.steps import Step, code_version
from rankshift_assets.store import MissingInputs, Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def writing(calls, fail=False):
    def make(work):
        calls.append(1)
        (work.folder / "file").write_text("content")
        if fail:
            raise OSError(errno.ENOSPC, "No space left on device")
        return {}

    return Step("thing", make, ())


def test_a_step_is_done_once_and_again_if_its_file_is_cut(store):
    step = writing(calls := [])
    entry = store.make(step, "first", duckdb.connect)
    assert (store.make(step, "second", duckdb.connect).manifest["run_id"], len(calls)) == ("first", 1)
    (entry.path / "file").write_text("cut")
    assert (store.make(step, "third", duckdb.connect).path / "file").read_text() == "content"


def test_a_full_disk_leaves_nothing_behind(store):
    with pytest.raises(OSError, match="No space"):
        store.make(writing([], fail=True), "run", duckdb.connect)
    assert list((store.root / "thing").iterdir()) == []


def test_a_step_needs_its_inputs(store):
    with pytest.raises(MissingInputs, match="thing is missing"):
        store.make(Step("next", lambda work: {}, (), {"thing": writing([])}), "run", duckdb.connect)


def test_a_newer_format_is_refused(store):
    entry = store.make(step := writing([]), "run", duckdb.connect)
    (entry.path / "manifest.json").write_text(json.dumps(entry.manifest | {"format": 2}))
    with pytest.raises(InputError, match="newer rankshift"):
        store.find(step)


def test_comments_do_not_change_the_code_version(tmp_path):
    for name, text in (("a.py", "x = 1"), ("b.py", "x=(1)  # one"), ("c.py", "x = 2")):
        (tmp_path / name).write_text(text)
    a, b, c = (code_version(str(tmp_path / name)) for name in ("a.py", "b.py", "c.py"))
    assert a == b != c
