"""The code that runs a study for a Python caller, by starting `rankshift run` in a new process."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from rankshift_assets.config.loading import as_yaml
from rankshift_assets.config.study import Study
from rankshift_assets.engine.results import to_json
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.pipeline.publishing.layout import StudyPlace

ERROR_PREFIX = "rankshift: "
"""The start of the line with which the command begins an error message."""
INPUT_ERROR = 2
"""The command's exit code for a mistake in the study or in its data."""
DOES_NOT_HOLD = 3
"""The command's exit code for a run that finished, and found that a validated model does not hold."""
TERMINAL_VARIABLES = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")
"""The environment variables that would make the command draw its progress bar into a pipe. Jupyter sets the first."""


def run_command(study: Study, folder: StudyPlace) -> None:
    """Run `rankshift run` on a study in a new process, print its progress, and raise its error if it fails."""
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        file = Path(scratch, "study.yaml")
        file.write_text(as_yaml(to_json(study)), encoding="utf-8")
        command = [sys.executable, "-P", "-m", "rankshift_assets", "run", str(file), "--out", str(folder.out)]
        error_lines: list[str] = []
        environment = {name: value for name, value in os.environ.items() if name not in TERMINAL_VARIABLES}
        environment["PYTHONIOENCODING"] = "utf-8"
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8"
        ) as process:
            try:
                for line in process.stderr or ():
                    if error_lines or line.startswith(ERROR_PREFIX):
                        error_lines.append(line)
                    else:
                        print(line, end="", flush=True)
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
                process.communicate()
                raise
    if process.returncode not in (0, DOES_NOT_HOLD):
        message = "".join(error_lines).removeprefix(ERROR_PREFIX).strip() or "The run stopped. Finished work is kept."
        if process.returncode == INPUT_ERROR:
            raise InputError(message)
        raise RunFailed(message)
