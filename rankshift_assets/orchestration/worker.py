"""A process that runs the steps it is handed, one after another, and sends back their events."""

import multiprocessing
import os
import signal
import sys
import threading
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.execution.api import create_execution_plan, execute_plan_iterator
from dagster._core.execution.retries import RetryMode
from dagster._utils.error import SerializableErrorInfo, serializable_error_info_from_exc_info
from dagster._utils.interrupts import capture_interrupts

from rankshift_assets.orchestration.failures import why_it_ended
from rankshift_assets.orchestration.quick_storage import quick_storage


@dataclass(frozen=True)
class RunOrder:
    """All that a worker needs to build the run's job and reach its storage."""

    job: Any
    run: dg.DagsterRun
    instance: Any
    load_data: Any


@dataclass(frozen=True)
class Ended:
    """The last word on a step. With an error the worker is gone."""

    error: SerializableErrorInfo | None = None


def _end_with_the_run() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(order: RunOrder, line: Connection) -> None:
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    run, config = order.run, order.run.run_config
    with capture_interrupts():
        try:
            with dg.DagsterInstance.from_ref(order.instance) as instance, quick_storage(Path(instance.root_directory)):
                while handed := line.recv():
                    key, known = handed
                    plan = create_execution_plan(
                        order.job, config, [key], known_state=known, repository_load_data=order.load_data
                    )
                    for event in execute_plan_iterator(plan, order.job, run, instance, RetryMode.DEFERRED, config):
                        line.send(event)
                    line.send(Ended())
        except (Exception, KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
            line.send(Ended(serializable_error_info_from_exc_info(sys.exc_info())))


class Worker:
    def __init__(self, order: RunOrder) -> None:
        forking = multiprocessing.get_context("forkserver")
        self.line, theirs = forking.Pipe()
        self.process = forking.Process(target=_serve, args=(order, theirs))
        self.process.start()
        theirs.close()

    def hand(self, key: str, known_state: Any) -> None:
        self.line.send((key, known_state))

    def hear(self, algorithm: str | None) -> dg.DagsterEvent | Ended | None:
        """What it has said next, if anything. A process that has died is asked why."""
        alive = self.process.is_alive()
        try:
            if self.line.poll():
                return self.line.recv()
            if alive:
                return None
        except (EOFError, OSError):
            self.process.join()
        return Ended(SerializableErrorInfo(why_it_ended(self.process.exitcode or 0, algorithm), [], "Crash"))

    def interrupt(self) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, signal.SIGINT)

    def dismiss(self) -> None:
        """It ends by itself, once it has no step."""
        try:
            self.line.send(None)
        except OSError:
            self.process.join()
