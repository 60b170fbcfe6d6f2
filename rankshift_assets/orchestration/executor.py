"""Runs steps in worker processes, which go on from one quick step to the next, and says why one has died."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from typing import Any

import dagster as dg
from dagster._core.events import EngineEventData
from dagster._core.execution.plan.active import ActiveExecution
from dagster._core.execution.retries import RetryMode

from rankshift_assets.orchestration import forking
from rankshift_assets.orchestration.worker import Ended, RunOrder, Worker
from rankshift_assets.pipeline.machine import Allowance
from rankshift_assets.pipeline.project import Project

WHERE, ALGORITHM, OWN_CODE = "rankshift/where", "rankshift/algorithm", "rankshift/own_code"
STEPS_WAITING_ON_A_CLUSTER = 24
QUICK_SECONDS = 20
"""After a longer step a new process costs little in comparison, and the old one's memory is freed."""
SECONDS_BETWEEN_LOOKS = 0.2


@dataclass
class _Task:
    step: Any
    worker: Worker
    started: float = field(default_factory=time.monotonic)
    succeeded: bool | None = None

    @property
    def leaves_its_worker_fit(self) -> bool:
        """A user's class may have changed anything in its process."""
        quick = time.monotonic() - self.started < QUICK_SECONDS
        return bool(self.succeeded) and quick and OWN_CODE not in self.step.tags


class _Crew:
    """The workers of one run."""

    def __init__(self, executor: dg.Executor, context: Any, active: ActiveExecution, order: RunOrder) -> None:
        self.executor, self.context, self.active, self.order = executor, context, active, order
        self.tasks: list[_Task] = []
        self.idle: list[Worker] = []

    def begin(self, step: Any) -> None:
        self.idle = [worker for worker in self.idle if worker.process.is_alive()]
        worker = self.idle.pop() if self.idle else Worker(self.order)
        worker.hand(step.key, self.active.get_known_state())
        self.tasks.append(_Task(step, worker))

    def _end(self, task: _Task, ended: Ended) -> Iterator[dg.DagsterEvent]:
        self.tasks.remove(task)
        if ended.error and task.succeeded is None:
            context, known = self.context.for_step(task.step), self.active.get_known_state()
            yield self.executor.log_failure_or_retry_event_after_error(context, ended.error, known)
        if task.leaves_its_worker_fit and not ended.error:
            self.idle.append(task.worker)
        else:
            task.worker.dismiss()
        self.active.verify_complete(self.context, task.step.key)

    def listen(self) -> Iterator[dg.DagsterEvent]:
        """The caller tells `active` of each event before it asks for the next."""
        wait([task.worker.line for task in self.tasks], SECONDS_BETWEEN_LOOKS)
        for task in list(self.tasks):
            heard = task.worker.hear(task.step.tags.get(ALGORITHM))
            if isinstance(heard, Ended):
                yield from self._end(task, heard)
            elif heard:
                if heard.is_step_success or heard.is_step_failure:
                    task.succeeded = heard.is_step_success
                yield heard

    def interrupt(self) -> None:
        for task in self.tasks:
            task.worker.interrupt()

    def dismiss(self) -> None:
        self.interrupt()
        for worker in (*self.idle, *(task.worker for task in self.tasks)):
            worker.dismiss()


@dataclass(frozen=True)
class _Workers(dg.Executor):
    """Dagster's own starts a process for each step, which takes longer than most steps of a small study."""

    most: int
    limits: list[dict[str, Any]]
    modules: list[str]

    @property
    def retries(self) -> RetryMode:
        return RetryMode.ENABLED

    def _events(self, crew: _Crew, active: ActiveExecution, context: Any) -> Iterator[dg.DagsterEvent]:
        stopping = False
        while crew.tasks or not (stopping or active.is_complete):
            if active.check_for_interrupts():
                stopping = True
                active.mark_interrupted()
                crew.interrupt()
            if not stopping:
                for step in active.get_steps_to_execute(limit=self.most - len(crew.tasks)):
                    crew.begin(step)
            for event in crew.listen():
                yield event
                active.handle_event(event)
            yield from active.plan_events_iterator(context)
        if stopping:
            raise dg.DagsterExecutionInterruptedError

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        forking.start(self.modules)
        data = EngineEventData.multiprocess(os.getpid(), execution_plan.step_keys_to_execute)
        yield dg.DagsterEvent.engine_event(plan_context, f"Running up to {self.most} steps at once.", data)
        order = RunOrder(
            plan_context.reconstructable_job,
            plan_context.dagster_run,
            plan_context.instance.get_ref(),
            execution_plan.repository_load_data,
        )
        with execution_plan.start(self.retries, max_concurrent=self.most, tag_concurrency_limits=self.limits) as active:
            crew = _Crew(self, plan_context, active, order)
            try:
                yield from self._events(crew, active, plan_context)
            finally:
                crew.dismiss()


def executor(projects: list[Project], home: Sequence[str], *, models: bool = True) -> dg.ExecutorDefinition:
    """Limits are the executor's own and not a pool's, whose slots a killed run would keep for ever."""
    at_once = min(Allowance.of(project.study).steps_at_once for project in projects)
    workers = _Workers(
        most=STEPS_WAITING_ON_A_CLUSTER if forking.all_remote(projects) else at_once,
        # DuckDB takes all the cores, so its steps go one at a time.
        limits=[{"key": WHERE, "value": "engine", "limit": 1}, {"key": WHERE, "value": "here", "limit": at_once}],
        modules=[*(forking.needed_by_models(projects) if models else ()), *home],
    )

    @dg.executor(requirements=dg.multiple_process_executor_requirements())
    def multiprocess(_: dg.InitExecutorContext) -> dg.Executor:
        return workers

    return multiprocess
