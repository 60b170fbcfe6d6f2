"""What a study may use of this machine."""

import importlib.metadata
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.study.keys import Study

MEMORY_OF_A_STEP = 1_500_000_000
MOST_ENGINE_MEMORY = 2_000_000_000


def _allowed_memory() -> int:
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return min(psutil.virtual_memory().total, int(limit)) if limit.isdigit() else psutil.virtual_memory().total


@dataclass(frozen=True)
class Allowance:
    cores: int
    memory: int
    threads: int

    @classmethod
    def of(cls, study: Study) -> "Allowance":
        allowed = joblib.cpu_count()  # It heeds CPU affinity and a container's quota.
        cores = min(study.compute.cores or allowed, allowed)
        return cls(cores, study.compute.memory or _allowed_memory(), study.budget.threads)

    @property
    def steps_at_once(self) -> int:
        return max(1, min(self.cores // self.threads, self.memory // MEMORY_OF_A_STEP))

    def engine(self, spill: Path) -> Json:
        """DuckDB's settings. Past its memory it spills patient rows, so `spill` must be private."""
        return {
            "threads": self.cores,
            "memory_limit": f"{min(self.memory // 2, MOST_ENGINE_MEMORY)}B",
            "temp_directory": str(spill),
            "autoinstall_known_extensions": False,
        }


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
