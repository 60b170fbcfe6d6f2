"""Serves published reports from the UI's web server, because a browser lets no web page link to a local file."""

from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

# Reports hold users' text and share the UI's origin, so they may run no script, send no form and load nothing.
# Without allow-same-origin the guard would refuse a report's links to its own files.
HEADERS = {
    "Content-Security-Policy": "sandbox allow-same-origin allow-downloads; default-src 'none'; "
    "img-src data:; font-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
NO_SUCH_FILE = "No such file. Earlier scheduled runs keep their report and its CSV tables, and no other format."


def report_address(results: Path) -> str:
    """Return the report's address within the UI. `results` is <out>/<study>/results/<name>."""
    return quote(f"/reports/{results.parents[1].name}/{results.name}/report.html")


def _shareable_file(out: Path, study: str, name: str, path: str) -> Path | None:
    """Return a requested file of the results `name`, or None if it is absent or outside their `shareable` folder."""
    if ".." in (study, name) or "\0" in study + name + path:
        return None
    shareable = (out / study).resolve() / "results" / name / "shareable"
    file = (shareable / path).resolve()
    return file if file.is_relative_to(shareable) and file.is_file() else None


def reports_route(out: Path) -> Route:
    """Return the route that shows each report under `out`, and offers the files beside it for download."""

    def respond(request: Request) -> Response:
        parameters = request.path_params
        file = _shareable_file(out, parameters["study"], parameters["name"], parameters["path"])
        if file is None:
            return PlainTextResponse(NO_SUCH_FILE, HTTPStatus.NOT_FOUND)
        download_name = None if file.suffix == ".html" else file.name
        return FileResponse(file, headers=HEADERS, filename=download_name)

    return Route("/reports/{study}/{name}/{path:path}", respond)
