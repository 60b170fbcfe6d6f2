"""MIMIC-IV as people keep it."""

import gzip
import hashlib
import shutil

import duckdb
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.kinds import starter
from rankshift_assets.sources.mimic import scan
from rankshift_assets.sources.mimic.files import open_file
from rankshift_assets.sources.mimic.locate import find_release
from rankshift_assets.sources.mimic.schema import TABLES


@pytest.fixture
def release(mimic):
    mimic.patient(1).patient(2, died_at=90).chart(1, "heart_rate", 1, 77).code(2, 9, "042")
    mimic.lab(2, "sodium", 2, 150, comments='a "quoted"\nline').write()
    return mimic.folder / "release"


def find(path):
    return find_release(path, Checksums(path.parent / "checksums"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lies_at", "given"),
    [
        ("m/physionet.org/files/mimiciv/3.1", "m"),
        ("m/mimic-iv-3.1/mimic-iv-3.1", "m/mimic-iv-3.1"),
        ("m", "m/hosp"),
        ("""Ann's "data" [1] *""", """Ann's "data" [1] *"""),
    ],
)
def test_folders(mimic, release, lies_at, given):
    shutil.move(release, mimic.folder / lies_at)
    assert mimic.open(path=given).features()["heart_rate_mean"][201] == 77


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "parquet", "shouted and reversed"])
def test_file_forms(mimic, release, form):
    expected = mimic.open().features()
    for path in list(release.rglob("*.gz")):
        frame = pd.read_csv(path, dtype={"icd_code": str})
        path.unlink()
        if form == "parquet":
            frame.to_parquet(path.with_suffix("").with_suffix(".parquet"))
        elif form == "csv":
            frame.to_csv(path.with_suffix(""), index=False, encoding="utf-8-sig", lineterminator="\r\n")
        else:
            frame.iloc[:, ::-1].rename(columns=str.upper).to_csv(path, index=False)
    pd.testing.assert_frame_equal(mimic.open().features(), expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-20], "is cut short"),
        (lambda content: content[:-8] + bytes(4) + content[-4:], "is corrupt"),
        (lambda _: b"<!DOCTYPE html><title>Log in</title>", "is a web page"),
        (lambda _: b"", "is empty"),
    ],
)
def test_damaged_files_are_named(release, damage, message):
    path = release / "hosp/labevents.csv.gz"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"labevents.csv.gz {message}"):
        find(release)


def test_files_are_held_to_the_list_of_checksums(release):
    name = "hosp/patients.csv.gz"
    (release / "SHA256SUMS.txt").write_text(f"{hashlib.sha256((release / name).read_bytes()).hexdigest()} {name}\n")
    assert find(release).label == "unknown"
    (release / name).write_bytes(gzip.compress(gzip.decompress((release / name).read_bytes()).replace(b"F", b"M")))
    with pytest.raises(InputError, match=r"patients\.csv\.gz does not match"):
        find(release)


def test_all_missing_tables_and_columns_are_listed_at_once(mimic, release):
    mimic.write(lambda _, frame: frame.drop(columns=["race", "valuenum"], errors="ignore"))
    for name in ("hosp/services", "icu/icustays"):
        (release / f"{name}.csv.gz").unlink()
    with pytest.raises(InputError) as refusal:
        find(release)
    for fault in ("services.csv.gz is missing", "icustays.csv.gz is missing", "columns race", "columns valuenum"):
        assert fault in str(refusal.value)


@pytest.mark.parametrize("row", ["1,101,201,secret\n", "1,101,201,,secret,,220045,70,70,,0\n"])
def test_a_malformed_row_stops_the_run_and_is_not_quoted(mimic, release, row):
    with gzip.open(release / "icu/chartevents.csv.gz", "at") as file:
        file.write(row)
    with pytest.raises(InputError, match="chartevents") as refusal:
        mimic.open().features()
    assert "secret" not in str(refusal.value)


def test_the_newest_complete_release_is_used(release, tmp_path):
    for label in ("3.9", "3.10", "4.0"):
        shutil.copytree(release, tmp_path / "all" / label)
        (tmp_path / "all" / label / "CHANGELOG.txt").write_text(f"Changes in MIMIC-IV v{label}.\n")
    (tmp_path / "all/4.0/icu/chartevents.csv.gz").rename(tmp_path / "all/4.0/icu/chartevents.csv.gz.part")
    release = find(tmp_path / "all")
    assert release.label == "3.10"
    assert "still being downloaded" in release.passed_over[0]


def test_a_file_that_changes_during_the_run_is_not_used(mimic, release):
    local = mimic.open()
    mimic.patient(3).write()
    with pytest.raises(InputError, match="changed while the study ran"):
        local.features()


@pytest.mark.parametrize("block_bytes", [1, 150, 333])
def test_blocks_may_end_anywhere(mimic, monkeypatch, block_bytes):
    monkeypatch.setattr(scan, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(scan, "ROWS_PER_BATCH", 7)
    mimic.patient(1)
    for number in range(30):
        mimic.lab(
            1, "sodium" if number % 3 else 51279, number / 2, 120 + number, comments='"a",\n1,1,1\n\n' * (number % 4)
        )
    extract = mimic.run().make("extract").path
    extracted = pd.concat(map(pd.read_parquet, extract.glob("labevents-*")))
    assert sorted(extracted["valuenum"].dropna()) == [120 + number for number in range(30) if number % 3]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_with_only_its_header_is_refused(mimic, release, table):
    mimic.write(lambda name, rows: rows[:0] if name == table else rows)
    with pytest.raises(InputError, match=f"{table} has a header and no rows"):
        find(release)


@pytest.mark.parametrize(
    "table", ["chartevents", "labevents", "outputevents", "inputevents", "diagnoses_icd", "services"]
)
def test_a_table_with_no_row_for_the_cohort_is_refused(mimic, release, table):
    def of_strangers(name, rows):
        ids = {column: 999 for column in ("subject_id", "hadm_id", "stay_id") if column in rows}
        return rows.assign(**ids) if name.endswith(f"/{table}") else rows

    with pytest.raises(InputError, match=rf"{table}\S* has no (usable )?row for any stay of the cohort"):
        mimic.write(of_strangers).open().features()


def test_a_chart_that_lacks_a_whole_era_is_refused(mimic, release):
    mimic.patient(3, group="2020 - 2022")
    mimic.write(lambda name, rows: rows[rows["stay_id"] != 203] if name == "icu/chartevents" else rows)
    with pytest.raises(InputError, match="chartevents has no usable row for any stay of the test era"):
        mimic.open().features()


def shard(release, pattern):
    """Every table becomes two files."""
    for path in list(release.rglob("*.gz")):
        rows = pd.read_csv(path, dtype={"icd_code": str})
        path.unlink()
        for number in range(2):
            target = path.parent / pattern.format(path.name.partition(".")[0], number)
            target.parent.mkdir(exist_ok=True)
            part = rows[number::2]
            (part.to_parquet if target.suffix == ".parquet" else part.to_csv)(target, index=False)


@pytest.mark.parametrize("pattern", ["{}_00{}.csv.gz", "{}.parquet/part-0000{}-c000.snappy.parquet", "{}/{}.csv"])
def test_tables_in_shards(mimic, release, pattern):
    expected = mimic.open().features()
    shard(release, pattern)
    pd.testing.assert_frame_equal(mimic.open().features(), expected)
    assert "kind: mimic-iv" in starter(release)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("chartevents_003.csv.gz", "only 3 of its 4 numbered shards"),
        ("chartevents_002.csv", "shards of several formats"),
        ("chartevents_002.csv.gz.part", "still being downloaded"),
    ],
)
def test_shards_that_may_not_be_the_whole_table_are_refused(release, name, fault):
    shard(release, "{}_00{}.csv.gz")
    shutil.copy(release / "icu/chartevents_001.csv.gz", release / "icu" / name)
    with pytest.raises(InputError, match=fault):
        find(release)


@pytest.mark.parametrize("tag", ["UTC", "+00:00", "Europe/Berlin"])
def test_parquet_times_with_a_zone_do_not_depend_on_the_machines(tmp_path, tag):
    # New York's clocks go forward between these two.
    times = {"intime": pd.Timestamp("2030-03-09 12:00"), "outtime": pd.Timestamp("2030-03-10 18:00")}
    stay = dict.fromkeys(TABLES["icu/icustays"], 1) | {name: time.tz_localize(tag) for name, time in times.items()}
    pd.DataFrame([stay]).to_parquet(tmp_path / "icustays.parquet")
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'America/New_York'")
        open_file(connection, tmp_path / "icustays.parquet", "icu/icustays")
        assert connection.sql("SELECT intime, outtime FROM icustays").fetchall() == [tuple(times.values())]
