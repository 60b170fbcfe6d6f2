"""Shows a run's progress: a line for each finished asset and, on a terminal, a progress bar."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress

from rankshift_assets.cli.console import console
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.running import Observer
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.training import ModelStep

POLL_SECONDS = 0.5
MOST_NAMED = 2
"""The most running steps that are named beside the progress bar."""


def _cost(step: StudyStep) -> int:
    """Return a step's share of the progress bar, which is larger for an algorithm that is slow to train."""
    return step.algorithm.learner.cost if isinstance(step, ModelStep) else 1


class _StoreWatcher:
    """Follows a run's progress by looking which of the run's steps have appeared in the store."""

    def __init__(self, store: Store, steps_by_asset: dict[str, list[StudyStep]]) -> None:
        self._store = store
        self._unmade = {step for steps in steps_by_asset.values() for step in steps}
        self._unmade_by_asset = {asset: list(steps) for asset, steps in steps_by_asset.items()}
        self._asset_count = len(self._unmade_by_asset)
        self._started = time.monotonic()
        self._console = console(stderr=True)
        self.bar = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("starting", total=sum(map(_cost, self._unmade)))

    def _has_its_inputs(self, step: StudyStep) -> bool:
        """Return whether all the step's inputs are made. Looking up any other step in the store would be slow."""
        return self._unmade.isdisjoint(step.inputs.values())

    def _print_finished(self, asset: str) -> None:
        finished_count = self._asset_count - len(self._unmade_by_asset)
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        self._console.print(f"[{finished_count}/{self._asset_count}] {minutes}:{seconds:02} {asset}")

    def _poll(self) -> None:
        """Advance the bar by the steps that have been stored since the last call, and name each finished asset."""
        running = []
        for asset, steps in list(self._unmade_by_asset.items()):
            while steps and self._has_its_inputs(steps[0]) and self._store.find(steps[0]):
                stored_step = steps.pop(0)
                self._unmade.discard(stored_step)
                self.bar.advance(self._task, _cost(stored_step))
            if not steps:
                del self._unmade_by_asset[asset]
                self._print_finished(asset)
            elif self._has_its_inputs(steps[0]) and self._store.is_being_made(steps[0]):
                running.append(steps[0].title.replace(steps[0].asset, asset, 1))
        self.bar.update(self._task, description=", ".join(running[:MOST_NAMED]))

    def watch(self, run_ended: threading.Event) -> None:
        """Update the display until the run has ended, and then report the assets that finished last."""
        while not run_ended.wait(POLL_SECONDS):
            self._poll()
        # One poll may visit an asset before one of its inputs, so poll until no more steps turn up.
        count_before = None
        while count_before != len(self._unmade):
            count_before = len(self._unmade)
            self._poll()


class Terminal(Observer):
    """Shows a run's messages and progress on standard error."""

    def say(self, text: str) -> None:
        # While the progress bar is drawn, Rich redirects standard error so that the text appears above the bar.
        print(text, file=sys.stderr, flush=True)

    @contextmanager
    def progress(self, store: Store, steps_by_asset: dict[str, list[StudyStep]]) -> Iterator[None]:
        watcher = _StoreWatcher(store, steps_by_asset)
        run_ended = threading.Event()
        thread = threading.Thread(target=watcher.watch, args=(run_ended,), daemon=True)
        with watcher.bar:
            thread.start()
            try:
                yield
            finally:
                run_ended.set()
                thread.join()
