"""A run's progress, read from the store: a bar on a terminal, and a line for each finished asset elsewhere."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress

from rankshift_assets.commands.console import console
from rankshift_assets.graph import Graph
from rankshift_assets.steps import Step
from rankshift_assets.store import Store

SECONDS_BETWEEN_LOOKS = 0.5


@contextmanager
def showing_progress(graph: Graph, store: Store, steps: list[Step]) -> Iterator[None]:
    waiting: dict[str, list[Step]] = {}
    for step in steps:
        waiting.setdefault(step.asset, []).append(step)
    cost = {asset: contender.learner.cost if (contender := graph.contender(asset)) else 1 for asset in waiting}
    terminal, started, total, finished = console(stderr=True), time.monotonic(), len(waiting), threading.Event()
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    bar = progress.Progress(
        *columns,
        progress.TextColumn("{task.description}"),
        console=terminal,
        transient=True,
        disable=not terminal.is_terminal,
    )
    task = bar.add_task("starting", total=sum(cost[step.asset] for step in steps))

    def look() -> None:
        running = []
        for asset, left in list(waiting.items()):
            while left and store.find(left[0]):
                left.pop(0)
                bar.advance(task, cost[asset])
            if not left:
                del waiting[asset]
                minutes, seconds = divmod(int(time.monotonic() - started), 60)
                terminal.print(f"[{total - len(waiting)}/{total}] {minutes}:{seconds:02} {asset}")
            elif store.is_being_made(left[0]):
                running.append(left[0].title)
        bar.update(task, description=", ".join(running[:2]))

    def watch() -> None:
        while not finished.wait(SECONDS_BETWEEN_LOOKS):
            look()
        look()

    watcher = threading.Thread(target=watch, daemon=True)
    with bar:
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
