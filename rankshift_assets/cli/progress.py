"""A run's progress, read from the store: a bar on a terminal, and a line for each finished asset elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from rich import progress

from rankshift_assets.cli.console import console
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.running import Observer
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.training import ModelStep

POLL_SECONDS = 0.5


class Terminal(Observer):
    def say(self, text: str) -> None:
        # While the bar is drawn, this stream writes above it.
        print(text, file=sys.stderr, flush=True)

    def progress(self, store: Store, steps: list[StudyStep]) -> AbstractContextManager[None]:
        return _showing_progress(store, steps)


@contextmanager
def _showing_progress(store: Store, steps: list[StudyStep]) -> Iterator[None]:
    waiting: dict[str, list[StudyStep]] = {}
    for step in steps:
        waiting.setdefault(step.asset, []).append(step)
    cost = {step.asset: step.algorithm.learner.cost if isinstance(step, ModelStep) else 1 for step in steps}
    terminal = console(stderr=True)
    started = time.monotonic()
    total = len(waiting)
    finished = threading.Event()
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    bar = progress.Progress(
        *columns,
        progress.TextColumn("{task.description}"),
        console=terminal,
        transient=True,
        disable=not terminal.is_terminal,
    )
    task = bar.add_task("starting", total=sum(cost[step.asset] for step in steps))

    unmade = set(steps)

    def can_begin(step: StudyStep) -> bool:
        """Whether its inputs are made. Asking the store about any other step would read all that is upstream."""
        return unmade.isdisjoint(step.inputs.values())

    def poll() -> None:
        running = []
        for asset, left in list(waiting.items()):
            while left and can_begin(left[0]) and store.find(left[0]):
                unmade.discard(left.pop(0))
                bar.advance(task, cost[asset])
            if not left:
                del waiting[asset]
                minutes, seconds = divmod(int(time.monotonic() - started), 60)
                terminal.print(f"[{total - len(waiting)}/{total}] {minutes}:{seconds:02} {asset}")
            elif can_begin(left[0]) and store.is_being_made(left[0]):
                running.append(left[0].title)
        bar.update(task, description=", ".join(running[:2]))

    def watch() -> None:
        while not finished.wait(POLL_SECONDS):
            poll()
        # An asset may come before one of its inputs, so poll until nothing more is found.
        before = None
        while before != len(unmade):
            before = len(unmade)
            poll()

    watcher = threading.Thread(target=watch, daemon=True)
    with bar:
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
