"""Times each piece of work beside its counterpart, with peak memory. The data are synthetic. Run nothing else."""

import argparse
from pathlib import Path

from benchmarks import extraction, kernels, tables, training

PARTS = {
    part.__name__: part
    for part in (
        *(extraction.extraction, extraction.full_size, tables.tables, kernels.kernels),
        *(training.boosters, training.whole_study, training.paper),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the synthetic releases, which are kept; about 15 GB")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--in-full", nargs="+", default=[], help="algorithms that 'paper' runs, and does not project")
    asked = parser.parse_args()
    asked.folder.mkdir(parents=True, exist_ok=True)
    for name in asked.only:
        options = {"in_full": asked.in_full} if name == "paper" else {}
        PARTS[name](asked.folder.resolve(), **options)


if __name__ == "__main__":
    main()
