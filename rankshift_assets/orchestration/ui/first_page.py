"""Chooses the page that the UI opens on, in place of Dagster's timeline of runs."""

import dagster as dg
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from rankshift_assets.orchestration.feed import failing_checks
from rankshift_assets.orchestration.names import LOCATION, SOURCE, DagsterNames
from rankshift_assets.orchestration.runs import standing_failure
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.results import results_in


def _page_of_trouble(instance: dg.DagsterInstance, project: Project) -> str | None:
    """Return the address of the page that shows a study's failing feed, failed run or failing model, if it has one."""
    names = DagsterNames(project.study)
    if checks := failing_checks(project):
        return f"{names.page(SOURCE)}?view=checks&checkDetail={checks[0]}"
    if run := standing_failure(instance, project.study):
        return f"/runs/{run.run_id}"
    current = project.folder.linked("current")
    results = results_in(current, project.folder.store) if current else None
    if results and any(model.result == "does_not_hold" for model in results.validation.values()):
        return names.page("validation")
    return None


def first_page(instance: dg.DagsterInstance, projects: list[Project]) -> str:
    """Return the address of the page that the UI opens on.

    That is the page of the first study in trouble. If none is, it is the page with the first study's answer or, if that
    study has no results yet, with the button that runs it.
    """
    for project in projects:
        if page := _page_of_trouble(instance, project):
            return page
    names = DagsterNames(projects[0].study)
    if instance.get_latest_materialization_event(names.asset("report")):
        return names.page("report")
    return f"/locations/{LOCATION}/jobs/{names.job}"


def first_page_route(instance: dg.DagsterInstance, projects: list[Project]) -> Route:
    """Return the route that redirects the UI's root address to the first page for these studies."""

    def redirect(request: Request) -> Response:
        return RedirectResponse(first_page(instance, projects))

    return Route("/", redirect)
