"""Predictions made elsewhere, read and held to what a study's own predictions guarantee."""

import itertools
from pathlib import Path

import pandas as pd

from rankshift_assets.analysis.ranking import MAIN_DESIGNS, held_out_sizes
from rankshift_assets.designs.sizes import require_both_classes
from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables import values
from rankshift_assets.sources.tables.reading import TextTable, read_table, select_columns
from rankshift_assets.study.keys import MAX_ALGORITHMS, MAX_SEEDS

REQUIRED = ("case_id", "algorithm", "design", "seed", "split", "outcome", "risk")
OPTIONAL = ("patient_id",)
MAX_DESIGNS = 200


def _typed(table: TextTable) -> pd.DataFrame:
    rows = pd.DataFrame({"case_id": values.as_integers_if_plain(values.identifiers(table, "case_id"))})
    has_patients = "patient_id" in table.cells
    rows["patient_id"] = (
        values.as_integers_if_plain(values.identifiers(table, "patient_id")) if has_patients else rows["case_id"]
    )
    rows["algorithm"] = values.known(table, "algorithm")
    rows["design"], rows["split"] = (values.known(table, name).str.lower() for name in ("design", "split"))
    rows["seed"], rows["risk"] = (values.numbers(table, name, cure="Correct it.") for name in ("seed", "risk"))
    rows["outcome"] = values.outcomes(table, "outcome", cure="")
    for name in REQUIRED:
        table.refuse(name, rows[name].isna(), "the cell is empty.")
    table.refuse("risk", ~rows["risk"].between(0, 1), "a risk lies outside 0 to 1. Give probabilities.")
    table.refuse("seed", rows["seed"] % 1 != 0, "a seed is a whole number.")
    table.refuse("split", ~rows["split"].isin(["validation", "test"]), "a split is 'validation' or 'test'.")
    fault = "repeats an earlier row's case, algorithm, design and seed."
    table.refuse("case_id", rows.duplicated(["case_id", "algorithm", "design", "seed"]), fault)
    for name in ("outcome", "patient_id"):
        differs = rows[name] != rows.groupby("case_id")[name].transform("first")
        table.refuse(name, differs, "differs from that of an earlier row for the same case_id.")
    both_sides = rows.groupby(["design", "patient_id"])["split"].transform("nunique") > 1
    table.refuse("split", both_sides, "a patient is in both the validation and the test split of one design.")
    return rows.astype({"seed": "int64", "outcome": "int64"})


def _faults(rows: pd.DataFrame) -> list[str]:
    algorithms, designs = sorted(rows["algorithm"].unique()), sorted(rows["design"].unique())
    if not 2 <= len(algorithms) <= MAX_ALGORITHMS:
        return [f"a ranking takes 2 to {MAX_ALGORITHMS} algorithms, and there are {len(algorithms):,}"]
    if rows["seed"].nunique() > MAX_SEEDS or len(designs) > MAX_DESIGNS:
        return [f"the limits are {MAX_SEEDS} seeds and {MAX_DESIGNS} designs"]
    if absent := [design for design in MAIN_DESIGNS if design not in designs]:
        return [f"there are no rows of the design '{design}'" for design in absent]
    faults, splits = [], sorted({"test", *rows["split"].unique()})
    for design, part in rows.groupby("design"):
        held, cases = part.groupby(["algorithm", "seed", "split"]).size(), part.groupby("split")["case_id"].nunique()
        for algorithm, seed, split in itertools.product(algorithms, sorted(part["seed"].unique()), splits):
            cell = f"algorithm {algorithm}, design {design}, seed {seed}"
            if (algorithm, seed, split) not in held:
                faults.append(f"{cell} has no {split} rows")
            elif held[algorithm, seed, split] < cases[split]:
                faults.append(
                    f"the case sets differ: {cell} has {held[algorithm, seed, split]:,} of the design's"
                    f" {cases[split]:,} {split} cases"
                )
    return faults


def _checked(table: TextTable) -> pd.DataFrame:
    rows = _typed(table)
    if faults := _faults(rows):
        more = f"\n  and {len(faults) - 8:,} more" if len(faults) > 8 else ""
        raise InputError(f"{table.path}: " + "\n  ".join(faults[:8]) + more)
    require_both_classes(held_out_sizes(rows), cure="Add cases.")
    columns = ["algorithm", "design", "seed", "split", "case_id"]
    return rows.sort_values(columns, ignore_index=True)[["case_id", *OPTIONAL, *REQUIRED[1:]]]


def read_predictions(source: Path | pd.DataFrame) -> pd.DataFrame:
    if isinstance(source, Path):
        return _checked(read_table(source, REQUIRED, OPTIONAL))
    cells = source.astype("str").fillna("").set_axis(range(1, len(source) + 1))
    return _checked(select_columns(Path("predictions"), list(map(str, source.columns)), cells, REQUIRED, OPTIONAL))
