"""Mail and webhook servers on loopback, which stand in for the services that are notified."""

import email
import email.policy
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from aiosmtpd.controller import Controller

from rankshift_assets_tests.helpers import free_port

VARIABLE = "WHOM_TO_TELL"
SECRET = "s3cretT0ken"


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        if server.hangs:
            server.closing.wait()
            return
        is_accepted = len(server.messages) < server.capacity
        if is_accepted:
            server.messages.append(message)
        self.send_response(200 if is_accepted else 503)
        self.end_headers()

    def log_message(self, *_):
        """Log nothing, since the request's path holds the secret."""


class WebhookServer(ThreadingHTTPServer):
    """Keeps the JSON messages that it accepts. It refuses those beyond `capacity`, and is silent while it `hangs`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.messages = []
        self.capacity = 1000
        self.hangs = False
        self.closing = threading.Event()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


def _url_in_the_variable(url):
    return mock.patch.dict(os.environ, {VARIABLE: url, "no_proxy": "127.0.0.1"})


@contextmanager
def webhook_server():
    """Yield a running webhook server, while its Apprise URL is in `VARIABLE`."""
    with WebhookServer() as server, _url_in_the_variable(f"json://127.0.0.1:{server.server_port}/{SECRET}"):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class Mailbox:
    """Keeps the mails that an SMTP server accepts. While it `is_full`, the server refuses them."""

    def __init__(self):
        self.mails = []
        self.is_full = False

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 The mailbox is full"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_server():
    """Yield the mailbox of a running SMTP server, while its Apprise URL is in `VARIABLE`."""
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    controller.start()
    url = f"mailto://127.0.0.1:{controller.port}?from=rankshift@example.org&to=team@example.org"
    try:
        with _url_in_the_variable(url):
            yield mailbox
    finally:
        controller.stop()
