"""Sends a message through Apprise, to the URL in an environment variable. No error or log repeats that URL."""

import logging
import os

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.notifications.messages import Message

TIMEOUT_SECONDS = 25
"""How long a server may take over one message. It is well below the 60 seconds that Dagster allows a sensor."""
LOGGERS_THAT_QUOTE_URLS = ("apprise", "urllib3")


def _silence_libraries() -> None:
    for name in LOGGERS_THAT_QUOTE_URLS:
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False


class Recipient:
    """The service whose Apprise URL is in the environment variable `variable`.

    Creating it contacts no server, and raises an `InputError` if the variable does not hold exactly one valid URL.
    """

    def __init__(self, variable: str) -> None:
        import apprise

        url = os.environ.get(variable, "").strip()
        if not url:
            raise InputError(f"notify: the environment variable {variable} is not set. Give it an Apprise URL.")
        _silence_libraries()
        self._services = apprise.Apprise()
        if not self._services.add(url):
            raise InputError(
                f"notify: {variable} holds no URL that Apprise can use. One for mail looks like"
                " mailtos://user:password@example.org?to=team@example.org, and one for a webhook like"
                " jsons://example.org/path."
            )
        if len(self._services) > 1:
            # Sending again after one service had failed would repeat the message on the others.
            raise InputError(f"notify: {variable} holds several URLs. Give one, such as that of a mailing list.")

    def send(self, message: Message) -> bool:
        """Send a message as plain text, and return whether the server accepted it in time."""
        result = self._services.notify(
            title=message.title,
            body=message.body,
            notify_type=message.level,
            body_format="text",
            timeout=TIMEOUT_SECONDS,
        )
        return bool(result)


def require_usable_url(variable: str) -> None:
    """Raise an `InputError` unless the environment variable holds one Apprise URL. No server is contacted."""
    Recipient(variable)
