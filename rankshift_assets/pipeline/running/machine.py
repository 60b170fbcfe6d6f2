"""The cores, memory and GPU that a study may use on this machine."""

import importlib.metadata
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil
import pyarrow
from threadpoolctl import get_cached_controller

from rankshift_assets.config.study import Study
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError

MEMORY_OF_A_STEP = 1_500_000_000
MOST_ENGINE_MEMORY = 2_000_000_000
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _cgroup_memory() -> Iterator[int]:
    """Yield the memory limits of this process's group and of all above it, under cgroups 1 or 2."""
    groups = dict(line.split(":", 2)[1:] for line in _text(OWN_CGROUPS).splitlines())
    for controller, file in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        paths = [path for names, path in groups.items() if controller in names.split(",")]
        innermost = Path(paths[0].lstrip("/") if paths else "")
        limits = (_text(CGROUPS / controller / group / file) for group in (innermost, *innermost.parents))
        yield from (int(limit) for limit in limits if limit.isdigit())


def _from_slurm(name: str) -> int:
    """Return the number in a SLURM variable, or 0 where it sets no limit."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0


def _allowed_cores() -> int:
    here = joblib.cpu_count()  # It respects CPU affinity and a container's quota.
    return min(here, _from_slurm("CPUS_PER_TASK") or _from_slurm("CPUS_ON_NODE") or here)


def _allowed_memory() -> int:
    megabytes = _from_slurm("MEM_PER_NODE") or _from_slurm("MEM_PER_CPU") * _from_slurm("CPUS_ON_NODE")
    return min(limit for limit in (psutil.virtual_memory().total, megabytes * 2**20, *_cgroup_memory()) if limit)


@dataclass(frozen=True)
class ResourceLimits:
    cores: int
    memory: int
    threads: int

    @classmethod
    def of(cls, study: Study) -> "ResourceLimits":
        allowed = _allowed_cores()
        cores = min(study.compute.cores or allowed, allowed)
        return cls(cores, study.compute.memory or _allowed_memory(), study.budget.threads)

    @property
    def steps_at_once(self) -> int:
        return max(1, min(self.cores // self.threads, self.memory // MEMORY_OF_A_STEP))

    def engine(self, spill: Path) -> Json:
        """Return DuckDB's settings. Past its memory it spills patient rows, so `spill` must be private."""
        return {
            "threads": self.cores,
            "memory_limit": f"{min(self.memory // 2, MOST_ENGINE_MEMORY)}B",
            "temp_directory": str(spill),
            "autoinstall_known_extensions": False,
        }


def limit_to_one_thread() -> None:
    """Keep the libraries in this process to one thread, unless a step asks for more."""
    get_cached_controller().limit(limits=1)
    pyarrow.set_cpu_count(1)


def has_cuda() -> bool:
    # Importing torch takes seconds, and a build for the CPU alone says so in its version.
    if importlib.metadata.version("torch").endswith("+cpu"):
        return False
    import torch

    return torch.cuda.is_available()


def choose_device(asked: str, *, available: bool) -> str:
    if asked == "cuda" and not available:
        raise InputError("compute.device: 'cuda' was asked for, but PyTorch finds no CUDA GPU. Use 'auto' or 'cpu'.")
    return "cuda" if available and asked != "cpu" else "cpu"
