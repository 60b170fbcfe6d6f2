import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.pipeline.running import machine
from rankshift_assets_tests.helpers import write_study

GB = 2**30


@pytest.fixture
def allowance(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine.joblib, "cpu_count", lambda: 64)
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_PER_TASK", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    return lambda: machine.ResourceLimits.of(load_study(write_study(tmp_path)))


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/", "memory.max": GB},
        {"own": "0::/job/step", "job/step/memory.max": "max", "job/memory.max": GB},
        {"own": "5:cpu,cpuacct:/other\n4:memory:/slurm/job:7", "memory/slurm/job:7/memory.limit_in_bytes": GB},
        {"own": "4:memory:/docker/unseen", "memory/memory.limit_in_bytes": GB},
    ],
)
def test_the_memory_limit_of_a_cgroup(allowance, tmp_path, files):
    assert allowance().memory > GB
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert allowance().memory == GB


@pytest.mark.parametrize(
    ("given", "cores"),
    [
        ({"MEM_PER_NODE": 1024, "CPUS_PER_TASK": 2, "CPUS_ON_NODE": 8}, 2),
        ({"MEM_PER_CPU": 256, "CPUS_ON_NODE": 4}, 4),
    ],
)
def test_the_limits_of_a_slurm_job(allowance, monkeypatch, given, cores):
    for name, value in given.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (allowance().cores, allowance().memory) == (cores, GB)
