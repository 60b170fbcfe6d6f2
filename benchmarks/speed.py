"""Times each piece of work beside its counterpart, with peak memory. Run nothing else."""

import argparse
from pathlib import Path

from benchmarks import commands, extraction, kernels, protocol, replication, small, tables, training

PARTS = {
    part.__name__: part
    for part in (
        *(extraction.extraction, extraction.full_size, tables.long_tables, tables.tables, kernels.kernels),
        *(replication.against_script, training.whole_study, small.small_study, commands.commands),
    )
}
ON_REQUEST = {"published_params": replication.published_params}
"""The parts that run only if `--only` names them, because they take long."""
OF_A_STUDY = {part.__name__: part for part in (protocol.scores, protocol.paper, tables.features)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the synthetic releases, which are kept; about 15 GB")
    parser.add_argument("--only", nargs="+", choices=PARTS | ON_REQUEST | OF_A_STUDY, default=list(PARTS))
    parser.add_argument("--study", type=Path, help=f"for {' and '.join(OF_A_STUDY)}; all other data are synthetic")
    asked = parser.parse_args()
    if OF_A_STUDY.keys() & asked.only and not asked.study:
        parser.error(f"{' and '.join(OF_A_STUDY)} need --study")
    asked.folder.mkdir(parents=True, exist_ok=True)
    for name in asked.only:
        if name in OF_A_STUDY:
            OF_A_STUDY[name](asked.folder.resolve(), asked.study.resolve())
        else:
            (PARTS | ON_REQUEST)[name](asked.folder.resolve())


if __name__ == "__main__":
    main()
