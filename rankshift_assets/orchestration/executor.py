"""Runs each step in a process of its own, and says why one has died."""

import sys
from collections.abc import Sequence
from typing import Any

import dagster as dg
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.child_process_executor import ChildProcessCrashException
from dagster._core.executor.multiprocess import MultiprocessExecutor
from dagster._utils.error import SerializableErrorInfo

from rankshift_assets.orchestration.failures import why_it_ended
from rankshift_assets.pipeline.machine import Allowance
from rankshift_assets.pipeline.project import Project

WHERE, ALGORITHM = "rankshift/where", "rankshift/algorithm"
STEPS_WAITING_ON_A_CLUSTER = 24
# Steps are forked from one process that has imported these. Each would otherwise spend seconds on it.
PRELOAD_LAST = "rankshift_assets.orchestration.warm"
PRELOAD_FOR_MODELS = (
    *("sklearn.linear_model", "sklearn.ensemble", "sklearn.metrics"),
    *("rankshift_assets.report.page", "matplotlib.backends.backend_agg"),
)
PRELOAD_FOR_NETWORKS = ("torch", "torch._dynamo")


class _Explaining(MultiprocessExecutor):
    """Dagster has no public hook for this. Its version is held to one minor release, and a test crashes a step."""

    def log_failure_or_retry_event_after_error(
        self, step_context: Any, err_info: SerializableErrorInfo, known_state: Any
    ) -> dg.DagsterEvent:
        if isinstance(crash := sys.exception(), ChildProcessCrashException):
            why = why_it_ended(crash.exit_code, step_context.step.tags.get(ALGORITHM))
            err_info = SerializableErrorInfo(why, [], "Crash")
        return super().log_failure_or_retry_event_after_error(step_context, err_info, known_state)


def executor(projects: list[Project], home: Sequence[str], *, models: bool = True) -> dg.ExecutorDefinition:
    """Limits are the executor's own and not a pool's, whose slots a killed run would keep for ever."""
    at_once = min(Allowance.of(project.study).steps_at_once for project in projects)
    remote = all(project.study.compute.cluster for project in projects)
    networks = not remote and any(each.learner.gpu for project in projects for each in project.blueprint.algorithms)
    preload = [*home, PRELOAD_LAST]
    if models:
        preload = [*PRELOAD_FOR_MODELS, *(PRELOAD_FOR_NETWORKS if networks else ()), *preload]

    @dg.executor(requirements=dg.multiple_process_executor_requirements())
    def multiprocess(_: dg.InitExecutorContext) -> dg.Executor:
        return _Explaining(
            retries=RetryMode.ENABLED,
            max_concurrent=STEPS_WAITING_ON_A_CLUSTER if remote else at_once,
            # DuckDB takes all the cores, so its steps go one at a time.
            tag_concurrency_limits=[
                {"key": WHERE, "value": "engine", "limit": 1},
                {"key": WHERE, "value": "here", "limit": at_once},
            ],
            start_method="forkserver",
            explicit_forkserver_preload=preload,
        )

    return multiprocess
