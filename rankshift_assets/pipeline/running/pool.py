"""Makes a run's steps: trials, fits, placebos and refits side by side in workers, and the others in this process."""

import functools
import heapq
import itertools
import logging
import operator
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rankshift_assets.config.study import Study
from rankshift_assets.engine.step import Connect, Step, ancestry
from rankshift_assets.engine.store import MissingInputs, Store
from rankshift_assets.pipeline.running.cluster import DaskCluster
from rankshift_assets.pipeline.running.machine import ResourceLimits
from rankshift_assets.pipeline.running.processes import LocalProcesses
from rankshift_assets.pipeline.running.training_time import FinishedStep, duration, time_left
from rankshift_assets.pipeline.running.worker import make_step, warm_up
from rankshift_assets.pipeline.steps.recommended import PickShiftStep, RefittingStep
from rankshift_assets.pipeline.steps.training import ModelStep, TrainingStep
from rankshift_assets.pipeline.steps.tuning import TrialStep, TuningStep
from rankshift_assets.training.tuning import FIRST_ROUND

progress_log = logging.getLogger("rankshift_assets.progress")
progress_log.setLevel(logging.INFO)
SECONDS_BETWEEN_ESTIMATES = 60

Workers = LocalProcesses | DaskCluster


def workers_for(study: Study) -> Workers:
    if study.compute.cluster:
        return DaskCluster(study.compute.cluster)
    return LocalProcesses(ResourceLimits.of(study).steps_at_once)


def runs_in_a_worker(step: Step) -> bool:
    return isinstance(step, ModelStep | RefittingStep)


def priority(step: Step) -> int:
    """Return a step's urgency: costly models first, and a search before fits, so that no core idles at the end."""
    if not isinstance(step, ModelStep):
        return 0
    return step.algorithm.learner.cost * (2 if isinstance(step, TrialStep | TuningStep) else 1)


class StepPool:
    """Schedules all the steps of a run, sending each to a worker as soon as its inputs are stored.

    So every worker stays busy, although the caller asks for one asset at a time. Once a step has failed, no other step
    of its asset begins, and `on_failure` hears of it at once. `asset_of` returns the key of a step's asset.
    """

    def __init__(
        self,
        steps: Iterable[Step],
        *,
        workers: Workers,
        store: Store,
        snapshot: Path,
        run_id: str,
        connect: Connect,
        on_failure: Callable[[str, Exception], None],
        asset_of: Callable[[Step], str] = operator.attrgetter("asset"),
    ) -> None:
        self._asset_of = asset_of
        self._workers = workers
        self._store = store
        self._snapshot = snapshot
        self._run_id = run_id
        self._connect = connect
        self._on_failure = on_failure
        self._position = {step: position for position, step in enumerate(steps)}
        # For each unfinished step, its unfinished inputs.
        self._pending = {step: self._position.keys() & step.inputs.values() for step in self._position}
        self._dependents: dict[Step, list[Step]] = defaultdict(list)
        self._ready: list[tuple[bool, int, int, Step]] = []
        # For the fingerprint of each step that is under way, the steps of other analyses that have the same one.
        self._waiting_twins: dict[str, list[Step]] = {}
        # The trials and fits that are known to be stored, by their fingerprints.
        self._finished: dict[str, FinishedStep] = {}
        self._training_began = 0.0
        self._estimated_at = 0.0
        self._errors: dict[str, Exception] = {}
        self._closed = False
        self._changed = threading.Condition()
        # A thread hands one step to a worker process, and waits until it is done.
        self._threads = ThreadPoolExecutor(workers.capacity)
        if isinstance(workers, LocalProcesses):
            unmade = (step for step in self._position if runs_in_a_worker(step) and not store.find(step))
            workers.start(len(list(itertools.islice(unmade, workers.capacity))), functools.partial(warm_up, snapshot))
        with self._changed:
            for step, inputs in self._pending.items():
                for upstream in inputs:
                    self._dependents[upstream].append(step)
                self._queue_if_ready(step)

    def _queue_if_ready(self, step: Step) -> None:
        if runs_in_a_worker(step) and not self._pending[step] and not self._closed:
            # The first round of trials of every hyperparameter search runs before other work, so that the run soon
            # knows how long each algorithm takes to train.
            can_wait = not (isinstance(step, TrialStep) and step.number <= FIRST_ROUND)
            heapq.heappush(self._ready, (can_wait, -priority(step), self._position[step], step))
            self._threads.submit(self._run_most_urgent)

    def _mark_ended(self, step: Step) -> None:
        with self._changed:
            del self._pending[step]
            for dependent in self._dependents[step]:
                self._pending[dependent].remove(step)
                self._queue_if_ready(dependent)
            self._changed.notify_all()

    def _run_in_a_worker(self, step: Step) -> None:
        missing = [upstream.title for upstream in step.inputs.values() if not self._store.find(upstream)]
        if missing:
            raise MissingInputs(missing)
        if isinstance(step, RefittingStep):
            name = (
                "The algorithm that random splits favour"
                if isinstance(step, PickShiftStep)
                else "The recommended algorithm"
            )
            is_user_code = any(fit.algorithm.user_code for fit in step.fits)
        elif isinstance(step, ModelStep):
            name = step.algorithm.name
            is_user_code = bool(step.algorithm.user_code)
        asset = self._asset_of(step)
        call = functools.partial(make_step, self._snapshot, self._store.root, asset, step.identity, self._run_id)
        self._workers.run(call, name=name, is_user_code=is_user_code)

    def _note_finished(self, step: TrainingStep, *, is_of_this_run: bool) -> bool:
        """Note what a trial or fit took, if it is stored, and return whether it is."""
        if not is_of_this_run and self._store.fingerprint(step) in self._finished:
            return True
        entry = self._store.find(step)
        if entry is None:
            return False
        with self._changed:
            if is_of_this_run or entry.fingerprint not in self._finished:
                self._finished[entry.fingerprint] = FinishedStep(step, entry.manifest.cpu_seconds, is_of_this_run)
        return True

    def _log_time_left(self) -> None:
        """Once a minute, log how long the trials and fits that are not yet stored will take at this run's pace."""
        now = time.monotonic()
        with self._changed:
            if now - self._estimated_at < SECONDS_BETWEEN_ESTIMATES:
                return
            self._estimated_at = now
        # A resumed run is not given the assets that are complete, so their steps are found among the ancestors.
        steps = [step for step in ancestry(self._position) if isinstance(step, TrainingStep)]
        unstored = [step for step in steps if not self._note_finished(step, is_of_this_run=False)]
        with self._changed:
            # Steps that several analyses have in common are trained once.
            pending = {step.identity: step for step in unstored if step in self._pending}.values()
            waiting = [step for step in pending if self._asset_of(step) not in self._errors]
            seconds = time_left(self._finished.values(), waiting, now - self._training_began)
        if seconds:
            progress_log.info("About %s of training left.", duration(seconds))

    def _waits_for_a_twin(self, step: Step, fingerprint: str) -> bool:
        """Return whether a step with the same fingerprint is under way, and if so hold `step` back until that ends.

        The store would make the step only once in any case, but a worker would idle at its lock.
        """
        with self._changed:
            if fingerprint in self._waiting_twins:
                self._waiting_twins[fingerprint].append(step)
                return True
            self._waiting_twins[fingerprint] = []
            return False

    def _run_most_urgent(self) -> None:
        with self._changed:
            *_, step = heapq.heappop(self._ready)
            if not self._training_began:
                self._training_began = time.monotonic()
                self._estimated_at = self._training_began
        asset = self._asset_of(step)
        fingerprint = step.identity
        is_held_back = False
        try:
            fingerprint = self._store.fingerprint(step) or step.identity
            is_held_back = self._waits_for_a_twin(step, fingerprint)
            if not is_held_back and asset not in self._errors and not self._store.find(step):
                self._run_in_a_worker(step)
                if isinstance(step, TrainingStep):
                    self._note_finished(step, is_of_this_run=True)
                    self._log_time_left()
        except Exception as error:
            is_first = self._errors.setdefault(asset, error) is error
            if is_first and not self._closed and not isinstance(error, MissingInputs):
                self._on_failure(asset, error)
        finally:
            if not is_held_back:
                with self._changed:
                    for twin in self._waiting_twins.pop(fingerprint, ()):
                        self._queue_if_ready(twin)
                self._mark_ended(step)

    def make(self, steps: Sequence[Step]) -> None:
        """Return once the steps of one asset are stored, or raise the error that kept one from it."""
        for step in ancestry(steps):
            if runs_in_a_worker(step):
                with self._changed:
                    while step in self._pending:
                        self._changed.wait()
                if step in steps and self._asset_of(step) in self._errors:
                    raise self._errors[self._asset_of(step)]
            elif step in self._pending:
                self._store.make(step, self._run_id, self._connect)
                self._mark_ended(step)

    def close(self) -> None:
        """Stop all that is under way. What has been stored stays."""
        with self._changed:
            self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._workers.close()
        self._threads.shutdown()
