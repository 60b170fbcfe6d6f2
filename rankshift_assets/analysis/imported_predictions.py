"""Predictions made elsewhere, read and held to what a study's own predictions guarantee."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from rankshift_assets.analysis.selection.ranking import held_out_sizes, of_new_patients
from rankshift_assets.config.study import MAX_ALGORITHMS, MAX_SEEDS
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS, require_both_classes
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.schemas import (
    FORWARD_LATEST,
    MAIN_DESIGNS,
    PREDICTIONS,
    RANDOM,
    TEMPORAL,
    DesignId,
    DesignKind,
    with_design_columns,
)
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.identifiers import identifiers
from rankshift_assets.sources.cells.kinds import outcomes
from rankshift_assets.sources.cells.numbers import numbers
from rankshift_assets.sources.cells.table import RawTable, TableFile

REQUIRED = ("case_id", "algorithm", "design", "seed", "split", "outcome", "risk")
OPTIONAL = ("patient_id", "weight", "returning", "training_cases")
USUAL_WEIGHT = (2 / 3, 1.5)
"""The range of a split's mean censoring weight, which is 1 but for chance."""
REVERSED_AUROC = 0.4
REVERSED_ERRORS = 4
MAX_DESIGNS = 200
MAX_ROWS = 60_000_000
LARGEST_WHOLE_NUMBER = 2**53
"""Beyond it, two whole numbers can be read as the same float."""
PICKING_DESIGNS = (*MAIN_DESIGNS, DesignKind.PAST_RANDOM)
"""Their picks are set against each other, so if any design has validation rows, these need them."""


def _text(column: RawColumn) -> pd.Series:
    return column.by_row(column.text)


def _columns(table: RawTable) -> pd.DataFrame:
    readers: dict[str, Callable[[RawColumn], pd.Series]] = {
        **dict.fromkeys(("case_id", "patient_id"), identifiers),
        "algorithm": _text,
        **dict.fromkeys(("design", "split"), lambda column: _text(column).str.lower()),
        **dict.fromkeys(("seed", "risk", "weight"), lambda column: numbers(column, hint="Correct it.")),
        "returning": outcomes,
        "outcome": outcomes,
    }
    if "training_cases" in table.columns:
        readers["training_cases"] = readers["seed"]
    absent = {"weight": 1.0, "returning": 0.0}

    def read(name: str) -> pd.Series:
        if name in absent and name not in table.columns:
            return pd.Series(absent[name], table.rows)
        column = table[name if name in table.columns or name in REQUIRED else "case_id"]
        censored = read("weight") == 0 if name == "outcome" else False
        column.refuse_rows((column.codes < 0) & ~np.asarray(censored), "the cell is empty.")
        return readers[name](column).mask(censored, 0) if name == "outcome" else readers[name](column)

    faults = ErrorCollector()
    columns = faults.each(readers, read)
    faults.refuse()
    return pd.DataFrame(columns)


def _check_training_cases(rows: pd.DataFrame, column: RawColumn) -> None:
    cases = rows["training_cases"]
    is_count = (cases % 1 == 0) & cases.between(1, LARGEST_WHOLE_NUMBER)
    column.refuse_rows(~is_count, "give the number of cases that the design trained on.")
    column.refuse_rows(
        cases != cases.groupby(rows["design"]).transform("first"),
        "differs from that of an earlier row for the same design. If the seeds differ, give their mean.",
    )


def _typed(table: RawTable) -> pd.DataFrame:
    rows = _columns(table)
    faults = ErrorCollector()
    as_before = rows.groupby("case_id")[["outcome", "patient_id"]].transform("first")
    in_design = rows.groupby(["design", "case_id"])[["weight", "returning"]].transform("first")
    # The random design never puts a patient on two sides, so there the mark excuses nothing.
    new = rows[(rows["returning"] == 0) | (rows["split"] == "validation") | (rows["design"] == RANDOM)]
    twice = new.groupby(["design", "patient_id"])["split"].transform("nunique").reindex(rows.index) > 1
    differs = "differs from that of an earlier row for the same case_id."
    for name, faulty, fault in (
        ("risk", ~rows["risk"].between(0, 1), "a risk lies outside 0 to 1. Give probabilities."),
        ("weight", ~rows["weight"].between(0, np.inf, "left"), "a weight is 0 for a censored case, and else above 0."),
        ("seed", rows["seed"] % 1 != 0, "a seed is a whole number."),
        ("seed", rows["seed"].abs() > LARGEST_WHOLE_NUMBER, "a seed is too large. Number the seeds from 0."),
        ("split", ~rows["split"].isin(["validation", "test"]), "a split is 'validation' or 'test'."),
        (
            "case_id",
            rows.duplicated(["case_id", "algorithm", "design", "seed"]),
            "repeats an earlier row's case, algorithm, design and seed.",
        ),
        *((name, rows[name] != as_before[name], differs) for name in as_before),
        *((name, rows[name] != in_design[name], f"{differs[:-1]} and design.") for name in in_design),
        (
            "split",
            twice,
            "a patient is in both the validation and the test split of one design. In a design that tests on later"
            " cases, mark those of returning patients in a column 'returning'.",
        ),
    ):
        with faults.noted():
            if name in table.columns:
                table[name].refuse_rows(faulty, fault)
    if "training_cases" in rows:
        with faults.noted():
            _check_training_cases(rows, table["training_cases"])
    faults.refuse()
    return rows.astype({"seed": "int64", "outcome": "int64", "returning": "bool"})


def _faults(rows: pd.DataFrame) -> list[str]:
    algorithms = sorted(rows["algorithm"].unique())
    designs = sorted(rows["design"].unique())
    if not 2 <= len(algorithms) <= MAX_ALGORITHMS:
        return [f"a ranking takes 2 to {MAX_ALGORITHMS} algorithms, and there are {len(algorithms):,}"]
    if rows["seed"].nunique() > MAX_SEEDS or len(designs) > MAX_DESIGNS:
        return [f"the limits are {MAX_SEEDS} seeds and {MAX_DESIGNS} designs"]
    if absent := [design for design in MAIN_DESIGNS if design not in designs]:
        return [f"there are no rows of the design '{design}'" for design in absent]
    faults = []
    has_validation = (rows["split"] == "validation").any()
    for (design, split), weight in rows.groupby(["design", "split"])["weight"]:
        if not weight.all() and not USUAL_WEIGHT[0] <= weight.mean() <= USUAL_WEIGHT[1]:
            faults.append(
                f"the {split} weights of the design {design} average {weight.mean():.2f}. Censoring weights average 1,"
                " with the censored cases' zeros"
            )
    for design, part in rows.groupby("design"):
        held = part.groupby(["algorithm", "seed", "split"]).size()
        cases = part.groupby("split")["case_id"].nunique()
        picks = "validation" in cases or (has_validation and design in PICKING_DESIGNS)
        splits = ["test", "validation"] if picks else ["test"]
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


def _labels_as_risks(rows: pd.DataFrame) -> list[str]:
    """Return a fault for each algorithm that has, in some fit and split, no risk but 0 and 1."""
    only_labels = (
        rows["risk"].isin([0, 1]).groupby([rows[key] for key in ("algorithm", "design", "seed", "split")]).all()
    )
    return [
        f"the risks of {name} are only 0 and 1, as predicted classes are. Give its probabilities, or leave it out"
        for name in only_labels[only_labels].index.unique("algorithm")
    ]


def _subsamples(rows: pd.DataFrame) -> dict[str, str]:
    """Return the subsamples that give learning curves, each with the random split that it was drawn from."""
    designs = list(rows["design"].unique()) if "training_cases" in rows else []
    whole_of = {
        design.name: DesignId.of(DesignKind.RANDOM, repeat=design.repeat).name
        for design in map(DesignId.from_name, designs)
        if design.kind == DesignKind.SUBSAMPLE
    }
    return {part: whole for part, whole in whole_of.items() if whole in designs}


def _unpaired(rows: pd.DataFrame) -> list[str]:
    """Return a fault for each design that cannot be set against the one whose cases it is to share."""
    designs = dict(list(rows.drop_duplicates(["design", "case_id"]).groupby("design")))
    faults = []
    for part, whole in _subsamples(rows).items():
        if designs[part]["training_cases"].iloc[0] >= designs[whole]["training_cases"].iloc[0]:
            faults.append(f"the design {part} must have fewer 'training_cases' than {whole}, which it was drawn from")
        if not designs[whole]["case_id"].isin(designs[part].query("split == 'test'")["case_id"]).all():
            faults.append(f"the design {part} needs test rows for all validation and test cases of {whole}")
    if FORWARD_LATEST in designs:
        latest, temporal = (designs[name].query("split == 'test'")["case_id"] for name in (FORWARD_LATEST, TEMPORAL))
        if not temporal.isin(latest).any():
            faults.append(
                f"the design {FORWARD_LATEST} has none of the test cases of {TEMPORAL}, whose place it takes in the"
                " answer. Name an earlier period forward_1"
            )
    return faults


def _without_surplus(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep each subsample to the cases of its random split, so that the two differ in their training size alone."""
    is_surplus = pd.Series(False, rows.index)
    for part, whole in _subsamples(rows).items():
        is_surplus |= (rows["design"] == part) & ~rows["case_id"].isin(rows["case_id"][rows["design"] == whole])
    return rows[~is_surplus]


def _few_patients(rows: pd.DataFrame) -> list[str]:
    """Return a fault for each split that has enough cases, but too few patients to resample."""
    counts = rows.groupby(["design", "split"])[["case_id", "patient_id"]].nunique()
    is_faulty = (counts["patient_id"] < FEWEST_OF_A_CLASS) & (counts["case_id"] >= 2 * FEWEST_OF_A_CLASS)
    return [
        f"the {split} cases of the design {design} are of fewer than {FEWEST_OF_A_CLASS} patients, and intervals come"
        " from resampling patients. Check the column 'patient_id'"
        for design, split in counts.index[is_faulty]
    ]


def _reversed(rows: pd.DataFrame) -> list[str]:
    """Return a fault for each algorithm whose risks are clearly worse than chance in some design."""
    known = rows[(rows["weight"] > 0) & (rows["split"] == "test")]
    fit = ["algorithm", "design", "seed"]
    known = known.assign(rank=known.groupby(fit)["risk"].rank(pct=True) * known["outcome"])
    sums = known.groupby(fit).agg(cases=("outcome", "size"), positives=("outcome", "sum"), ranks=("rank", "sum"))
    cases = sums["cases"]
    positives = sums["positives"]
    negatives = sums["cases"] - sums["positives"]
    auroc = (cases * sums["ranks"] - positives * (positives + 1) / 2) / (positives * negatives)
    error = np.sqrt((cases + 1) / (12 * positives * negatives))  # Mann and Whitney's, under chance.
    below = auroc[(auroc < REVERSED_AUROC) & (0.5 - auroc > REVERSED_ERRORS * error)].groupby("algorithm").min()
    return [
        f"the risks of {name} are worse than chance, with an AUROC of {value:.2f}. If they are for the other class,"
        " give 1 minus each; if not, leave it out"
        for name, value in below.items()
    ]


def read_predictions(source: Path | pd.DataFrame) -> pd.DataFrame:
    wanted = dict.fromkeys([*REQUIRED, *OPTIONAL], ()) | {"algorithm": None}
    table = TableFile(source, wanted, MAX_ROWS).whole()
    rows = _typed(table)
    if faults := _faults(rows) or _unpaired(rows) or _few_patients(rows) or _labels_as_risks(rows) or _reversed(rows):
        more = f"\n  and {len(faults) - 8:,} more" if len(faults) > 8 else ""
        raise InputError(f"{table.place}: " + "\n  ".join(faults[:8]) + more)
    rows = _without_surplus(rows)
    require_both_classes(held_out_sizes(rows), cure="Add cases.")
    require_both_classes(held_out_sizes(of_new_patients(rows)), cure="That is among new patients. Add cases.")
    columns = ["algorithm", "design", "seed", "split", "case_id"]
    return PREDICTIONS.conform(with_design_columns(rows.sort_values(columns, ignore_index=True)))
