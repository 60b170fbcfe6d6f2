"""Chooses the page that the UI opens on, in place of Dagster's timeline of runs."""

import dagster as dg
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from rankshift_assets.config.study import Study
from rankshift_assets.orchestration.names import LOCATION, DagsterNames


def first_page(instance: dg.DagsterInstance, study: Study) -> str:
    """Return the address of the page with the study's answer or, if it has none yet, with the button that runs it."""
    names = DagsterNames(study)
    if instance.get_latest_materialization_event(names.asset("report")):
        return names.page("report")
    return f"/locations/{LOCATION}/jobs/{names.job}"


def first_page_route(instance: dg.DagsterInstance, study: Study) -> Route:
    """Return the route that redirects the UI's root address to the study's first page."""

    def redirect(request: Request) -> Response:
        return RedirectResponse(first_page(instance, study))

    return Route("/", redirect)
