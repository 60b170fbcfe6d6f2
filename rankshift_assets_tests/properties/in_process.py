"""Runs the `rankshift` command in this process, with neither a Dagster run nor figures."""

import contextlib
import io
import os
from dataclasses import dataclass

import click
import duckdb

from rankshift_assets.cli import run
from rankshift_assets.cli.commands import commands
from rankshift_assets.engine.step import ancestry
from rankshift_assets.engine.store import CheckFailed
from rankshift_assets.errors import InputError, ModelDoesNotHold
from rankshift_assets.orchestration.running import Finished, Tally
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import collecting_input_errors
from rankshift_assets.report import writing


@dataclass(frozen=True)
class Reply:
    text: str
    is_refusal: bool


def _run_study(project, until, _observer):
    """Make and publish the steps that Dagster's run would."""
    with collecting_input_errors(project):
        if until is None:
            project.preflight()
        graph = Graph(project.snapshot(with_models=until is None))
        steps = [step for of_asset in graph.until(until).values() for step in of_asset]
        try:
            for step in ancestry(steps):
                project.folder.store.make(step, "test", duckdb.connect)
        except CheckFailed as error:
            raise InputError(f"A check failed: {error}") from None
    published = project.folder.publish("preview", steps) if until else project.folder.publish("current", [graph.report])
    return Finished(graph, steps, published, *[Tally(0, 0)] * 4, fits_by_variant={})


def leave_out_the_slow_parts(patch):
    patch.setattr(run, "run_study", _run_study)
    patch.setattr(run, "naming_a_crash", contextlib.nullcontext)
    patch.setattr(writing, "subset_font", contextlib.nullcontext)
    patch.setattr(writing, "render", lambda _draw, *forms, **_: dict.fromkeys(forms, b""))
    patch.setattr(os, "fsync", lambda _: None)


def reply_to(*arguments):
    """Return what the command prints, or its refusal. Any other exception is raised."""
    printed = io.StringIO()
    try:
        with (
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            contextlib.suppress(ModelDoesNotHold),
        ):
            commands.main(list(map(str, arguments)), standalone_mode=False)
    except click.UsageError as error:
        return Reply(error.format_message(), is_refusal=True)
    except (InputError, OSError) as error:
        return Reply(str(error), is_refusal=True)
    return Reply(printed.getvalue(), is_refusal=False)
