"""Dagster's web app and the reports, behind the guard.

Dagster has no public hook for middleware, and a proxy would leave the port behind it open. So this module
uses Dagster's private names, and pyproject.toml pins its version.
"""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_graphql.schema.errors import GraphenePythonError
from dagster_shared.error import SerializableErrorInfo
from dagster_webserver.webserver import DagsterWebserver

from rankshift_assets.orchestration.guard import TokenGuard
from rankshift_assets.orchestration.reports import reports_route
from rankshift_assets.orchestration.runs import why_not_reexecutable

# What the `dagster-daemon` script runs. The script itself need not be on PATH.
DAEMON_MODULE = "dagster._daemon"
REEXECUTIONS = ("launchRunReexecution", "launchPipelineReexecution", "reexecutePartitionBackfill")


def _refuse_outdated_runs(resolve: Callable[..., Any], root: Any, info: Any, **arguments: Any) -> Any:
    """Answer a re-execution that names what is gone with a sentence. Dagster would fail in mid-launch."""
    if root is None and info.field_name in REEXECUTIONS:
        instance = info.context.instance
        asked = arguments.get("reexecutionParams") or {}
        asked = asked or arguments.get("executionParams", {}).get("executionMetadata") or {}
        parent = asked.get("parentRunId") or ""
        runs = [instance.get_run_by_id(parent), *instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": parent}))]
        loaded = {node.key: node.partitions_def for node in info.context.asset_graph.asset_nodes}
        for run in filter(None, runs):
            if sentence := why_not_reexecutable(instance, run, loaded, all_steps=asked.get("strategy") == "ALL_STEPS"):
                return GraphenePythonError(SerializableErrorInfo(sentence, [], None))
    return resolve(root, info, **arguments)


def _answer_from_reloaded_code(resolve: Callable[..., Any], root: Any, info: Any, **arguments: Any) -> Any:
    """List the jobs in a reload's answer from the new definitions.

    Dagster looks them up in those that the request began with, and raises their error if they had failed to load.
    """
    if info.operation.operation.value == "mutation" and info.parent_type.name in ("Repository", "RepositoryLocation"):
        info = info._replace(context=info.context.process_context.create_request_context())
    return resolve(root, info, **arguments)


class _Webserver(DagsterWebserver):
    def build_graphql_middleware(self) -> list[Any]:
        return [_refuse_outdated_runs, _answer_from_reloaded_code]


@contextmanager
def serving(
    *, instance: dg.DagsterInstance, workspace: Path, out: Path, listener: socket.socket, token: str
) -> Iterator[threading.Thread]:
    """Serve the UI on `listener` from a thread of this process, and yield that thread."""
    target = WorkspaceFileTarget(paths=[str(workspace)])
    with WorkspaceProcessContext(instance, target, version=dg.__version__) as context:
        app = _Webserver(context).create_asgi_app()
        app.router.routes.insert(0, reports_route(out))
        # A log of requests would hold the token.
        config = uvicorn.Config(
            TokenGuard(app, token), lifespan="off", proxy_headers=False, access_log=False, log_level="warning"
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            server.should_exit = True
            thread.join(timeout=3)
