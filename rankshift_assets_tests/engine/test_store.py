import errno

import duckdb
import pandas as pd
import pytest

from rankshift_assets.engine.files import frame_digest
from rankshift_assets.engine.records import write_record
from rankshift_assets.engine.results import Result
from rankshift_assets.engine.step import Step, ancestry
from rankshift_assets.engine.store import MissingInputs, Store
from rankshift_assets.errors import InputError


class Nothing(Result):
    pass


class Written(Step):
    version = 1
    result_type = Nothing
    asset = "thing"

    text: str = "content"
    fail: bool = False

    def make(self, work):
        (work.folder / "file").write_text(self.text.lower())
        if self.fail:
            raise OSError(errno.ENOSPC, "No space left on device")
        return Nothing()

    def content(self, work, result):
        return (work.folder / "file").read_text()


class Next(Step):
    version = 1
    result_type = Nothing
    asset = "next"
    keyed_on_content = True

    before: Step

    def make(self, work):
        return Nothing()


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def make(store, step, run):
    return [store.make(each, run, duckdb.connect) for each in ancestry([step])][-1]


def test_a_step_is_done_once_and_again_if_its_file_is_cut(store):
    entry = make(store, Written(), "first")
    assert make(store, Written(), "second").run_id == "first"
    (entry.path / "file").write_text("cut")
    assert (make(store, Written(), "third").path / "file").read_text() == "content"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("file", "1", "2"),
        ("manifest.json", '"content": "a1"', '"content": "a2"'),
        ("manifest.json", '"format": 3', '"format": 7'),
        ("manifest.json", '"sha256"', '"sha257"'),
        ("manifest.json", '"checksum"', '"checksun"'),
    ],
)
def test_a_change_that_keeps_the_size_redoes_the_step_and_loses_nothing(store, tmp_path, name, old, new):
    folder = make(store, Written(text="a1"), "first").path
    changed = (folder / name).read_text().replace(old, new)
    (folder / name).write_text(changed)
    (folder / "notes").write_text("mine")
    assert make(store, Written(text="a1"), "second").run_id == "second"
    assert (folder / "file").read_text() == "a1"
    assert {changed, "mine"} <= {path.read_text() for path in tmp_path.glob("set-aside/**/*") if path.is_file()}


def test_a_full_disk_leaves_nothing_behind(store):
    with pytest.raises(OSError, match="No space"):
        make(store, Written(fail=True), "run")
    assert list((store.root / "thing").iterdir()) == []


def test_a_step_needs_its_inputs(store):
    with pytest.raises(MissingInputs, match="thing is missing"):
        store.make(Next(before=Written()), "run", duckdb.connect)


def test_a_newer_format_is_refused(store):
    entry = make(store, Written(), "run")
    write_record(entry.path / "manifest.json", entry.manifest.model_copy(update={"format": 4}))
    with pytest.raises(InputError, match="newer rankshift"):
        store.find(Written())


def test_work_that_is_redone_to_the_same_output_stops_there_and_lineage_names_it(store):
    make(store, Next(before=Written(text="a")), "first")
    again = Next(before=Written(text="A"))
    assert store.fingerprint(again) is None
    assert make(store, again, "second").run_id == "first"
    written, following = store.lineage([again])
    assert (written.settings["text"], following.inputs) == ("A", {"before": ("thing", written.fingerprint)})
    assert make(store, Next(before=Written(text="b")), "third").run_id == "third"


def test_a_raised_version_redoes_the_step(store, monkeypatch):
    make(store, Written(), "first")
    monkeypatch.setattr(Written, "version", 2)
    assert make(store, Written(), "second").run_id == "second"


def test_a_chain_of_any_length_has_a_fingerprint(store):
    make(store, step := Written(), "run")
    for _ in range(3000):
        step = Next(before=step)
    assert len(store.fingerprint(step)) == 24


def test_a_frames_digest_tells_names_kinds_values_and_order_apart():
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", None]})
    others = [frame[::-1], frame.rename(columns={"a": "c"}), frame.astype({"a": float}), frame.fillna("")]
    assert len({frame_digest(each) for each in [frame, *others]}) == 5
    assert frame_digest(frame.set_axis([7, 8])) == frame_digest(frame)
