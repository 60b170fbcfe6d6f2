"""Why a step failed, in words."""

import signal
from dataclasses import dataclass
from typing import Self

import dagster as dg

from rankshift_assets.pipeline.time_limit import OUT_OF_TIME

REFUSED = "input_refused"


def why_it_ended(exit_code: int, algorithm: str | None) -> str:
    """For a step's process that ended without a word. A negative code is a signal."""
    who = algorithm or "The step"
    if exit_code == -OUT_OF_TIME:
        return (
            f"{algorithm or 'A model'} was stopped (SIGALRM), as one trial or fit took longer than"
            " compute.time_limit_minutes. Raise that, or narrow its search space."
        )
    if exit_code == -signal.SIGKILL:
        return (
            f"{who} was killed (SIGKILL), most likely for lack of memory."
            " Lower compute.cores, so that fewer steps share the memory, or use a larger machine."
        )
    ending = next((each.name for each in signal.Signals if each == -exit_code), f"exit code {exit_code}")
    if exit_code in (-signal.SIGTERM, -signal.SIGHUP, -signal.SIGXCPU):
        return f"{who} was stopped from outside ({ending}), as by a batch system's limit. Run again to go on."
    cure = "Upgrade its library, narrow its search space, or take it out of 'algorithms'."
    return f"{who} crashed ({ending}). {cure if algorithm else 'Run again, and if it recurs, install rankshift anew.'}"


@dataclass(frozen=True)
class Failure:
    text: str
    refused: bool
    interrupted: bool

    @classmethod
    def of(cls, event: dg.DagsterEvent) -> Self:
        stated, error = event.step_failure_data.user_failure_data, event.step_failure_data.error
        refused = bool(stated and REFUSED in stated.metadata and stated.metadata[REFUSED].value)
        cause = stated.description if stated else (error.cause or error).message.strip() if error else ""
        asset = "/".join((event.step_key or "").split("__")[1:])
        text = str(cause) if refused else f"{asset} failed: {cause}"
        return cls(text, refused, interrupted=bool(error and "Interrupt" in (error.cls_name or "")))


def failures_of(instance: dg.DagsterInstance, run_id: str) -> list[Failure]:
    entries = instance.all_logs(run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    return list(dict.fromkeys(Failure.of(entry.get_dagster_event()) for entry in entries))
