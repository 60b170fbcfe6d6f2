"""The UI's guard and its reports, as ASGI apps without Dagster."""

import asyncio
from dataclasses import dataclass
from urllib.parse import unquote

import pytest
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.routing import Router

from rankshift_assets.orchestration.ui.guard import TokenGuard
from rankshift_assets.orchestration.ui.reports import report_address, reports_route

TOKEN = "a-token-for-these-tests"
HOST = "127.0.0.1:3000"


@dataclass
class Answer:
    status: int
    headers: Headers
    text: str


def ask(app, address="/", method="GET", **headers):
    """The method WS opens a websocket. An accepted one has status 101, and a refused one 403."""
    path, _, query = address.partition("?")
    named = {name.replace("_", "-"): value for name, value in ({"host": HOST} | headers).items() if value is not None}
    scope = {"type": "websocket"} if method == "WS" else {"type": "http", "method": method}
    scope |= {"path": unquote(path), "query_string": query.encode(), "headers": Headers(named).raw}
    scope |= {"asgi": {"spec_version": "2.4"}}
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(app(scope, None, send))
    status = {"websocket.accept": 101, "websocket.close": 403}.get(sent[0]["type"]) or sent[0]["status"]
    return Answer(status, Headers(raw=sent[0].get("headers", [])), b"".join(each["body"] for each in sent[1:]).decode())


async def behind(scope, receive, send):
    if scope["type"] == "websocket":
        await send({"type": "websocket.accept"})
    else:
        await PlainTextResponse("inside")(scope, receive, send)


@pytest.fixture
def guard():
    return TokenGuard(behind, TOKEN)


def log_in(guard, host=HOST):
    return ask(guard, f"/?token={TOKEN}", host=host).headers["set-cookie"].partition(";")[0]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"authorization": "token "},
        {"authorization": f"token {TOKEN[:-1]}"},
        {"authorization": f"Basic {TOKEN}"},
        {"authorization": "Bearer é"},
        {"cookie": "rankshift-3000="},
        {"cookie": f"rankshift-3000={TOKEN}"},
    ],
)
def test_nothing_passes_without_the_token(guard, headers):
    for address in ("/", "/graphql", "/favicon.ico", "/reports/a/b/report.html", "/?token=", "/?token=%C3%A9"):
        for method in ("GET", "POST", "OPTIONS"):
            answer = ask(guard, address, method, **headers)
            assert (answer.status, "set-cookie" in answer.headers) == (401, False)
            assert "Open the link that `rankshift ui` printed" in answer.text
        assert ask(guard, address, "WS", **headers).status == 403


@pytest.mark.parametrize("scheme", ["token", "Bearer"])
def test_a_script_sends_the_token_in_a_header(guard, scheme):
    assert ask(guard, "/graphql", "POST", authorization=f"{scheme} {TOKEN}").text == "inside"
    assert ask(guard, "/graphql", "WS", authorization=f"{scheme} {TOKEN}").status == 101


def test_the_link_sets_a_cookie_and_drops_the_token(guard):
    answer = ask(guard, f"/runs?view=all&token={TOKEN}")
    assert (answer.status, answer.headers["location"]) == (303, f"http://{HOST}/runs?view=all")
    assert {"HttpOnly", "SameSite=strict"} <= set(answer.headers["set-cookie"].split("; "))
    assert TOKEN not in str(answer.headers)
    assert ask(guard, f"//elsewhere.invalid?token={TOKEN}").headers["location"].startswith(f"http://{HOST}/")
    clicked = ask(guard, f"/runs?token={TOKEN}", sec_fetch_site="cross-site")
    assert (clicked.headers["refresh"], clicked.text) == (f"0; http://{HOST}/runs", "Opening the UI.")


@pytest.mark.parametrize("host", [HOST, "localhost:8080", "[::1]:9", "localhost"])
def test_the_cookie_works_at_either_end_of_a_tunnel(guard, host):
    browser = {"host": host, "cookie": log_in(guard, host), "origin": f"http://{host}", "sec_fetch_site": "same-origin"}
    assert ask(guard, "/graphql", "POST", **browser).text == "inside"
    assert ask(guard, "/graphql", "WS", **browser).status == 101


def test_two_uis_keep_their_own_cookies(guard):
    other = TokenGuard(behind, TOKEN)
    other_host = "127.0.0.1:3001"
    both = f"{log_in(guard)}; {log_in(other, other_host)}"
    assert ask(guard, cookie=both).text == ask(other, cookie=both, host=other_host).text == "inside"
    assert ask(other, cookie=log_in(guard)).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"host": None},
        {"host": "elsewhere.invalid:3000"},
        {"host": "localhost.elsewhere.invalid:3000"},
        {"host": "127.0.0.1:3000@elsewhere.invalid"},
        {"origin": "http://127.0.0.1:3001"},
        {"origin": "http://localhost:3000"},
        {"origin": "null"},
        {"sec_fetch_site": "same-site"},
        {"sec_fetch_site": "cross-site"},
    ],
)
def test_another_host_or_page_is_refused_even_with_the_cookie(guard, headers):
    for method in ("GET", "POST", "WS"):
        assert ask(guard, "/graphql", method, cookie=log_in(guard), **headers).status == 403


@pytest.mark.parametrize("address", ["/graphql?query=mutation", "/graphql%0A?query=mutation", "/graphql?%71uery=m"])
def test_no_query_goes_by_get(guard, address):
    for method in ("GET", "HEAD"):
        assert ask(guard, address, method, cookie=log_in(guard)).status == 405


def test_only_what_may_be_shared_is_served_and_none_of_it_can_run_a_script(tmp_path):
    results = tmp_path / "out/small/results/first one"
    (results / "shareable/figures").mkdir(parents=True)
    for name in ("shareable/report.html", "shareable/figures/slope.svg", "cohort.parquet"):
        (results / name).write_text(name)
    (results / "shareable/link").symlink_to(results / "cohort.parquet")
    app = Router([reports_route(tmp_path / "out")])
    address = report_address(results)
    folder = address.removesuffix("report.html")

    report = ask(app, address)
    figure = ask(app, f"{folder}figures/slope.svg")
    assert (report.text, figure.text) == ("shareable/report.html", "shareable/figures/slope.svg")
    assert "content-disposition" not in report.headers
    assert "attachment" in figure.headers["content-disposition"]
    for answer in (report, figure):
        policy = answer.headers["content-security-policy"]
        assert ("sandbox" in policy, "default-src 'none'" in policy, "script" in policy) == (True, True, False)
    for path in ("cohort.parquet", "../cohort.parquet", results / "cohort.parquet", "link", "figures", "", "%00"):
        assert ask(app, f"{folder}{path}").status == 404
