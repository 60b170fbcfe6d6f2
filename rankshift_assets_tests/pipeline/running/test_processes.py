"""When the last of the allowed worker processes is started."""

import functools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rankshift_assets.pipeline.running import processes
from rankshift_assets.pipeline.running.processes import LocalProcesses

NOTE_THE_PROCESS = """
import os, pathlib, time
folder = pathlib.Path({folder!r})
(folder / str(os.getpid())).touch()
deadline = time.monotonic() + 120
while len(list(folder.iterdir())) < {processes} and time.monotonic() < deadline:
    time.sleep(0.05)
"""
"""A step that leaves a file named for its process, and ends once so many processes have left one."""


@pytest.mark.parametrize(("seconds_before_the_last", "expected_processes"), [(600, 1), (0.1, 2)])
def test_the_last_worker_starts_only_after_steps_have_waited(
    tmp_path, monkeypatch, seconds_before_the_last, expected_processes
):
    monkeypatch.setattr(processes, "SECONDS_BEFORE_THE_LAST_WORKER", seconds_before_the_last)
    step = functools.partial(exec, NOTE_THE_PROCESS.format(folder=str(tmp_path), processes=expected_processes))
    with closing(LocalProcesses(2)) as workers, ThreadPoolExecutor(2) as threads:
        workers.start(2, int)
        runs = [threads.submit(workers.run, step, name="lightgbm", is_user_code=False) for _ in range(4)]
        for run in runs:
            run.result()
    assert len(list(tmp_path.iterdir())) == expected_processes
