"""Wall time and peak memory of a command or a function, each in processes of its own."""

import compileall
import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

import rankshift_assets
from rankshift_assets.sources.synthetic.release import write_release

RANKSHIFT = str(Path(sys.executable).with_name("rankshift"))
SECONDS_BETWEEN_LOOKS = 0.5


@dataclass
class Reading:
    """Wall time, peak memory and what was printed."""

    seconds: float
    peak_bytes: int
    output: str

    def __str__(self):
        return f"{self.seconds:,.2f} s, {self.peak_bytes / 1e9:.2f} GB"


def _memory(process):
    """Return the memory of a process and its descendants, with shared pages counted once."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += member.memory_full_info().pss
    return total


def command(*words, with_memory=True):
    """Run a command and measure it."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        peak = 0
        process = psutil.Popen([*map(str, words)], stdout=output, stderr=subprocess.STDOUT)
        while not psutil.wait_procs([process], SECONDS_BETWEEN_LOOKS)[0]:
            peak = max(peak, _memory(process) if with_memory else 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        if process.returncode:
            raise RuntimeError(output.read())
        return Reading(seconds, peak, output.read())


def cpu_seconds(*words, exit_codes=(0,)):
    """Run a command, and return the CPU seconds of its process and of all the processes that it waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = subprocess.run([*map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode not in exit_codes:
        raise RuntimeError(process.stdout)
    return (after.ru_utime + after.ru_stime) - (before.ru_utime + before.ru_stime)


def compile_package():
    """Compile rankshift's modules to bytecode, as installing it does, so that no reading includes that work."""
    compileall.compile_dir(Path(rankshift_assets.__file__).parent, quiet=1)


def function(timed, *arguments):
    """Call `timed` in a new process. It returns its own seconds, so that its set-up is left out."""
    module = sys.modules[timed.__module__].__spec__.name
    code = f"import json, sys, {module} as m; print(m.{timed.__name__}(*json.loads(sys.argv[1])))"
    reading = command(sys.executable, "-c", code, json.dumps(arguments, default=str))
    return Reading(float(reading.output.split()[-1]), reading.peak_bytes, reading.output)


def side_by_side(work, ours, beside, theirs):
    """Print two readings and their ratio."""
    print(f"{work}: {ours} | {beside}: {theirs} | {theirs.seconds / ours.seconds:.2f} times as fast", flush=True)


def release(folder, patients, *, full_density=False):
    """Return a synthetic MIMIC-IV release, which is written once and kept."""
    path = folder / f"release-{patients}{'-dense' * full_density}"
    if not (path / "icu/d_items.csv.gz").exists():
        write_release(path, patients, full_density=full_density)
    return path


def study(folder, path, source=None, **keys):
    """Write a study file for the release at `path`."""
    keys = {
        "name": "bench",
        "source": {"kind": "mimic-iv", "path": str(path)} | (source or {}),
        "budget": "quick",
    } | keys
    (folder / "study.yaml").write_text(yaml.safe_dump(keys))
    return folder / "study.yaml"
