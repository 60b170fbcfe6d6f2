"""Serves Dagster's web app and the published reports, to the holder of the token only.

Dagster has no public hook for middleware, and a proxy would leave Dagster's own port open. So this module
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

from rankshift_assets.orchestration.ui.first_page import first_page_route
from rankshift_assets.orchestration.ui.guard import TokenGuard
from rankshift_assets.orchestration.ui.reexecution import why_not_reexecutable
from rankshift_assets.orchestration.ui.reports import reports_route
from rankshift_assets.pipeline.project import Project

DAEMON_MODULE = "dagster._daemon"
"""The module behind the `dagster-daemon` script. The module is run, because the script may not be on PATH."""
REEXECUTIONS = ("launchRunReexecution", "launchPipelineReexecution", "reexecutePartitionBackfill")
"""The GraphQL mutations that re-execute a run or a backfill."""


def _refuse_outdated_runs(resolve: Callable[..., Any], root: Any, info: Any, **arguments: Any) -> Any:
    """GraphQL middleware that refuses, with a message, to re-execute a run whose assets or seeds no longer exist."""
    if root is not None or info.field_name not in REEXECUTIONS:
        return resolve(root, info, **arguments)
    instance = info.context.instance
    parameters = arguments.get("reexecutionParams")
    if not parameters:
        parameters = arguments.get("executionParams", {}).get("executionMetadata") or {}
    # The id is that of a run, or of a backfill with runs of its own.
    parent_id = parameters.get("parentRunId") or ""
    runs = list(instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": parent_id})))
    if parent_run := instance.get_run_by_id(parent_id):
        runs.append(parent_run)
    loaded = {node.key: node.partitions_def for node in info.context.asset_graph.asset_nodes}
    all_steps = parameters.get("strategy") == "ALL_STEPS"
    for run in runs:
        if refusal := why_not_reexecutable(instance, run, loaded, all_steps=all_steps):
            return GraphenePythonError(SerializableErrorInfo(refusal, [], None))
    return resolve(root, info, **arguments)


def _answer_from_reloaded_code(resolve: Callable[..., Any], root: Any, info: Any, **arguments: Any) -> Any:
    """GraphQL middleware that answers a request to reload the definitions from the newly loaded definitions.

    Dagster would look in the old definitions, and raise their error again if they had failed to load.
    """
    if info.operation.operation.value == "mutation" and info.parent_type.name in ("Repository", "RepositoryLocation"):
        info = info._replace(context=info.context.process_context.create_request_context())
    return resolve(root, info, **arguments)


class _Webserver(DagsterWebserver):
    def build_graphql_middleware(self) -> list[Any]:
        return [_refuse_outdated_runs, _answer_from_reloaded_code]


@contextmanager
def serving(
    *, instance: dg.DagsterInstance, workspace: Path, projects: list[Project], listener: socket.socket, token: str
) -> Iterator[threading.Thread]:
    """Serve the UI on `listener` from a thread of this process, and yield that thread.

    The UI opens on a page of one of the `projects`, and serves the reports of all studies in their folder of results.
    """
    target = WorkspaceFileTarget(paths=[str(workspace)])
    with WorkspaceProcessContext(instance, target, version=dg.__version__) as context:
        app = _Webserver(context).create_asgi_app()
        app.router.routes.insert(0, reports_route(projects[0].folder.out))
        app.router.routes.insert(0, first_page_route(instance, projects))
        # The access log is off, because it would record the token.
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
