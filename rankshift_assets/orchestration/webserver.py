"""Dagster's web app and the reports, behind the guard.

Dagster has no public hook for middleware, and a proxy would leave the port behind it open. So this module, and no
other, uses Dagster's private names, and pyproject.toml pins its version.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context

from rankshift_assets.orchestration.guard import TokenGuard
from rankshift_assets.orchestration.reports import reports_route

# What the `dagster-daemon` script runs. The script itself need not be on PATH.
DAEMON_MODULE = "dagster._daemon"


@contextmanager
def serving(
    *, instance: dg.DagsterInstance, workspace: Path, out: Path, listener: socket.socket, token: str
) -> Iterator[threading.Thread]:
    """Serve the UI on `listener` from a thread of this process, and yield that thread."""
    target = WorkspaceFileTarget(paths=[str(workspace)])
    with WorkspaceProcessContext(instance, target, version=dg.__version__) as context:
        app = create_app_from_workspace_process_context(context)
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
