"""Serves published reports on loopback, since a browser lets no web page link to a file."""

import mimetypes
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

HOST = "127.0.0.1"
PORTS = range(20_000, 30_000)


def port_of(out: Path) -> int:
    """It follows from the folder alone, so that a run can write a link before any server is up."""
    return PORTS[zlib.crc32(bytes(out)) % len(PORTS)]


def report_address(results: Path) -> str:
    """`results` is <out>/<study>/results/<name>."""
    study = results.parents[1]
    return f"http://{HOST}:{port_of(study.parent)}/{study.name}/{results.name}/report.html"


def _shareable_file(out: Path, address: str) -> Path | None:
    """Only what lies in a `shareable` folder, links included."""
    match unquote(urlsplit(address).path).split("/"):
        case ["", study, name, *inside] if ".." not in (study, name) and "\0" not in unquote(address):
            shareable = (out / study).resolve() / "results" / name / "shareable"
            file = shareable.joinpath(*inside).resolve()
            return file if file.is_relative_to(shareable) and file.is_file() else None
    return None


class _Server(ThreadingHTTPServer):
    out: Path


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        # Another site can point a name of its own at this machine, and the browser would then let it read the answer.
        if self.headers.get("Host", "").partition(":")[0] not in (HOST, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif file := _shareable_file(self.server.out, self.path):
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", mimetypes.guess_type(file)[0] or "text/plain")
            self.end_headers()
            self.wfile.write(file.read_bytes())
        else:
            self.send_error(HTTPStatus.NOT_FOUND, explain="No such report. `rankshift clean` may have deleted it")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving_reports(out: Path) -> Iterator[None]:
    """Raises an OSError if the port is taken."""
    with _Server((HOST, port_of(out)), _Handler) as server:
        server.out = out
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
