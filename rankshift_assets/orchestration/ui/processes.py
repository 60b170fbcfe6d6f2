"""Starts, watches and stops the processes that Dagster's UI needs: the code server and the daemon."""

import subprocess
import sys
import time
from pathlib import Path

import yaml

from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration.names import LOCATION
from rankshift_assets.orchestration.ui import keeper

MAX_SOCKET_FOLDER_BYTES = 91
"""The longest path of a folder for Unix sockets. A socket's path holds 103 bytes on macOS, and its name takes 12."""
NO_TIME_LIMIT = str(365 * 24 * 3600)
"""A year in seconds, for those of Dagster's time limits that must never be reached.

Dagster does not stop a schedule's tick that has timed out, and repeats the tick, with its SQL query, for ever. A query
has its own limit, `source.timeout_minutes`.
"""
STOPPED = "Dagster stopped by itself; its messages are above."


class DagsterProcesses:
    """Child processes in one process group, which ends when this process does, even after `kill -9`.

    `temporary` is their folder for temporary files. It is deleted when the group ends.
    """

    def __init__(self, environment: dict[str, str], cwd: Path, temporary: Path) -> None:
        self._environment = environment
        self._cwd = cwd
        self._temporary = temporary
        command: list[str | Path] = [sys.executable, "-P", keeper.__file__, temporary]
        self._keeper = subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
        self._processes = [self._keeper]

    def start(self, module: str, arguments: list[str], extra_environment: dict[str, str] | None = None) -> None:
        """Run one of Dagster's command-line modules as a member of the group."""
        process = subprocess.Popen(
            [sys.executable, "-m", module, *arguments, "--log-level", "warning"],
            env=self._environment | (extra_environment or {}),
            cwd=self._cwd,
            stdin=subprocess.DEVNULL,
            process_group=self._keeper.pid,
        )
        self._processes.append(process)

    def start_code_server(self, definitions_file: Path | None) -> Path:
        """Start Dagster's code server, wait until it listens, and return a workspace file that points to it.

        The server loads `definitions_file`, or rankshift's own definitions if that is None.
        """
        if len(bytes(self._temporary)) > MAX_SOCKET_FOLDER_BYTES:
            raise InputError(
                f"{self._temporary.parent} is too long a path for Dagster's sockets. Set TMPDIR to a shorter one."
            )
        socket_file = self._temporary / "code"
        arguments = ["code-server", "start", "--socket", str(socket_file), "--location-name", LOCATION]
        if definitions_file:
            arguments += ["--python-file", str(definitions_file.absolute())]
        else:
            arguments += ["--module-name", LOCATION]
        time_limits = {
            # The code server applies this limit to a schedule's tick, whatever the limit for schedules is.
            "DAGSTER_GRPC_TIMEOUT_SECONDS": NO_TIME_LIMIT,
            # Setting the clock forward would look like missed heartbeats, and end the server.
            "DAGSTER_GRPC_PROXY_HEARTBEAT_TTL_SECONDS": NO_TIME_LIMIT,
        }
        self.start("dagster", arguments, time_limits)
        workspace = self._temporary / "workspace.yaml"
        location = {"grpc_server": {"socket": str(socket_file), "location_name": LOCATION}}
        workspace.write_text(yaml.safe_dump({"load_from": [location]}))
        while not socket_file.exists():
            self.watch(0.5)
        return workspace

    def watch(self, seconds: float) -> None:
        """Sleep, and then raise `RunFailed` if any process that this object started has ended."""
        time.sleep(seconds)
        if any(process.poll() is not None for process in self._processes):
            raise RunFailed(STOPPED)

    def stop(self) -> None:
        """End every process of the group, including the processes of runs, and wait for them."""
        keeper.end_group(self._keeper.pid)
        for process in self._processes:
            process.communicate()
