"""ASGI middleware that admits only the holder of the UI's token, and no request made by another web page."""

import re
import secrets
from http import HTTPStatus

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:(?P<port>[0-9]{1,5}))?")
"""The values of the Host header that are accepted.

Any port is allowed, because an SSH tunnel may use another. Other host names are refused, because any web site can
point its own name at this machine.
"""

FOREIGN_HOST = "This UI answers only at 127.0.0.1 or localhost. From another machine, use an SSH tunnel."
FOREIGN_PAGE = "This UI takes no request from another web page. Paste its address into the address bar."
NO_TOKEN = (
    "This UI needs its token. Open the link that `rankshift ui` printed when it last started, which ends in "
    "?token=<token>. From a script, send the header `Authorization: token <token>`."
)
NOT_POSTED = "Send GraphQL queries by POST."


def _matches(given: str, secret: str) -> bool:
    """Compare a given text with a secret in constant time, so that the timing reveals nothing of the secret."""
    return secrets.compare_digest(given.encode(), secret.encode())


def _is_from_another_page(request: HTTPConnection) -> bool:
    """Return whether the browser says that a page of another origin made the request.

    The cookie's SameSite rule is not enough, because it counts a page on another port of this machine as the same site.
    """
    own_origin = f"http://{request.headers['host']}"
    return (
        request.headers.get("origin", own_origin) != own_origin
        # Requests for images, frames and links have no Origin header.
        or request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    )


class TokenGuard:
    """Checks the Host, the Origin and the token of every request and websocket before `app` sees it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        # A browser sends a cookie to every port of a host, so the cookie holds a short-lived secret, not the token.
        self._session = secrets.token_urlsafe()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._intercept(HTTPConnection(scope))
        if response is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await response(scope, receive, send)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Return the guard's own response (a refusal or a login), or None if the request may pass to the app."""
        host = LOOPBACK.fullmatch(request.headers.get("host", ""))
        if not host:
            return PlainTextResponse(FOREIGN_HOST, HTTPStatus.FORBIDDEN)
        # The cookie is named after the port, so that two UIs in one browser do not overwrite each other's cookie.
        cookie = f"rankshift-{host['port'] or 80}"
        method = request.scope.get("method")
        if method == "GET" and _matches(request.query_params.get("token", ""), self._token):
            return self._log_in(request, cookie)
        if _is_from_another_page(request):
            return PlainTextResponse(FOREIGN_PAGE, HTTPStatus.FORBIDDEN)
        has_cookie = _matches(request.cookies.get(cookie, ""), self._session)
        if not has_cookie and not self._has_token_header(request):
            return PlainTextResponse(NO_TOKEN, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})
        # Dagster would run a GraphQL mutation that is written into a link, so queries must be posted.
        if method != "POST" and request.scope["path"].startswith("/graphql") and "query" in request.query_params:
            return PlainTextResponse(NOT_POSTED, HTTPStatus.METHOD_NOT_ALLOWED, {"Allow": "POST"})
        return None

    def _has_token_header(self, request: HTTPConnection) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() in ("token", "bearer") and _matches(token, self._token)

    def _log_in(self, request: HTTPConnection, cookie: str) -> Response:
        """Return a response that sets the cookie and leads to the same address without the token."""
        response: Response = RedirectResponse(request.url.remove_query_params("token"), HTTPStatus.SEE_OTHER)
        if _is_from_another_page(request):
            # The link was clicked on another page, such as a notebook. The browser would attribute a redirect to that
            # page too, and the guard would refuse it. A refresh counts as the UI's own request.
            response = PlainTextResponse("Opening the UI.", headers={"Refresh": f"0; {response.headers['location']}"})
        response.headers.update({"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})
        response.set_cookie(cookie, self._session, httponly=True, samesite="strict")
        return response
