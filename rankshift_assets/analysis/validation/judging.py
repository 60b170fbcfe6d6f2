"""Puts together one existing model's validation: its metrics, its changes over time, and whether it holds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.changes import Account, account_of
from rankshift_assets.analysis.monitoring.episodes import ChangeKind
from rankshift_assets.analysis.monitoring.figures import figures_of
from rankshift_assets.analysis.monitoring.judgement import Circumstances, DataProblem, Judgement, judge
from rankshift_assets.analysis.monitoring.stream import Stream, Time, scores_with_new_outcomes, start_of_day
from rankshift_assets.analysis.validation.data_checks import TableSize
from rankshift_assets.analysis.validation.figures import Figures
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.analysis.validation.one_interval import with_analytic_intervals, without_slopes
from rankshift_assets.analysis.validation.retraining import AgainstRetraining
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import Json, Result, omitted_if_none
from rankshift_assets.schemas import SMALLEST_COUNT

MOST_LOST = 0.1
"""If more than this share of the cases that should have an outcome lack one, the data are flagged as untrustworthy."""
MOST_OVERDUE = 50
"""If at least this many of the latest cases still lack an outcome after the study's delay for outcomes, the recording
of outcomes is taken to have stopped."""
LARGE_GROUP = 0.1
"""A model fails as a whole if its AUROC is clearly poor in a subgroup or site that holds at least this share of the
cases."""

NotMonitored = Literal["no_time", "too_few", "censored", "incomplete"]
"""The reasons why a model could not be monitored for changes: its cases have no times, or too few outcomes. `censored`
and `incomplete` occur only in results of earlier releases."""


class Alarm(Result):
    """When a model's latest ongoing change was detected, and its kind: risks too low or too high, or a lower AUROC."""

    time: Time
    """The time at which the change was detected."""
    direction: ChangeKind


class ModelValidation(Figures, Account, Judgement):
    """All that a study found of one existing model."""

    method: Literal["changes", "standing_alarm"] = "changes"
    """How the model was monitored: `changes` in this release, which dates each change. `standing_alarm` marks results
    of earlier releases, which have a single `alarm` and no list of changes."""
    decay: Json | None = omitted_if_none()
    """The AUROC of the latest quarter of the cases, and that of the other cases. Only results of earlier releases have
    it."""
    model: ModelFacts
    pending: int | None
    """The number of cases that were left out because their outcome is missing, or because they are too recent for
    outcomes to be complete. It is None if the number is from 1 to 9."""
    share_lost: float | None
    """Of the cases that are not too recent, the share without an outcome, to two decimals. It is None if the cases
    without an outcome number from 1 to 9."""
    alarm: Alarm | None
    monitor: MonitorConfig
    not_monitored: NotMonitored | None
    scores_stopped: Time | None = None
    """The time from which the cases mostly lack a score, if that lasts to the end of the table."""
    table: TableSize | None = None
    earlier_table: TableSize | None = None
    """The number of rows and the latest time of the model's table in the last published run on other data, by which a
    table that has shrunk is noticed."""
    retraining: AgainstRetraining | None = None

    @property
    def auroc_of_every_score(self) -> Interval | None:
        """The AUROC over all scores since the last change, for a log of repeated scores in which that was measured."""
        return _auroc_of_every_score(self, has_changed=self.current_since is not None)


class Validations(Result):
    validation: dict[str, ModelValidation]


@dataclass(frozen=True)
class TableFacts:
    """What is known of the table on which a model is validated, apart from the cases that count."""

    rows: int
    pending: int
    share_lost: float
    lost: int = 0
    """The number of cases that are old enough to have an outcome, and lack one."""
    overdue: int = 0
    """The number of the latest cases that lack an outcome, although the study's delay for outcomes has passed."""
    scores_stopped: Time | None = None
    earlier: TableSize | None = None


@dataclass(frozen=True)
class Watched:
    """One model's monitored cases in the order of time, with the changes in calibration or AUROC found in them."""

    stream: Stream
    account: Account
    current_start: int
    """The position in `stream` of the first case since the last change."""
    current_since: np.datetime64 | float | None
    """The midnight, or the numeric time, at which the model's last change began or ended. It is None if all the cases
    are current."""
    current_rows: int
    """The number of rows since the last change. Unlike in `stream`, censored cases and all repeated scores count."""


def watch(rows: pd.DataFrame, model: ModelFacts, monitor: MonitorConfig, share_lost: float) -> Watched:
    """Look for changes in a model's predictions. Cases whose outcomes seem not to be recorded yet are left out."""
    has_censored_cases = (rows["weight"] == 0).any()
    if model.late_outcomes:
        since = model.late_outcomes.since
        rows = rows[rows["time"] < (pd.Timestamp(since) if isinstance(since, str) else since)]
    every_score = None
    monitored = rows
    if "encounter_id" in rows:
        every_score = Stream.of(rows, is_probability=False)
        monitored = scores_with_new_outcomes(rows, model.horizon_hours)
    # If all the missing outcomes were negatives, the observed odds would rise by the factor 1 / (1 - share_lost) with
    # no fault of the model. So the tolerance is widened by that factor.
    widened = monitor.model_copy(update={"tolerance": monitor.tolerance / (1 - share_lost)})
    stream = Stream.of(monitored, is_probability=model.is_probability)
    account, current_start = account_of(stream, widened, every_score)
    if has_censored_cases:
        # The stretches count only uncensored cases, so subtracting them from a total could reveal a small count.
        account = account.without_counts()
    if stream.time is None or not current_start:
        return Watched(stream, account, current_start, None, len(rows))
    current_since = start_of_day(stream.time[current_start])
    return Watched(stream, account, current_start, current_since, int((rows["time"] >= current_since).sum()))


def _two_digits(count: float) -> int:
    return int(np.ceil(float(f"{count:.2g}")))


def _with_cases_needed(figures: Figures, current_cases: Stream, current_rows: int) -> Figures:
    """Return `figures` with the number of cases that would give 100 of each class since the model's last change.

    The numbers are rounded to two digits, since exact ones would reveal a masked count of events.
    """
    if current_cases.rarer_class >= FEW_EVENTS or current_rows < SMALLEST_COUNT:
        return figures
    needed = current_rows * FEW_EVENTS / max(current_cases.rarer_class, SMALLEST_COUNT)
    counts = {"cases_needed": _two_digits(needed), "more_cases_needed": _two_digits(needed - current_rows)}
    return figures.model_copy(update=counts)


def _not_monitored(stream: Stream) -> NotMonitored | None:
    if stream.time is None:
        return "no_time"
    fewest = SMALLEST_COUNT if stream.is_probability else FEW_EVENTS
    return "too_few" if stream.rarer_class < fewest else None


def _alarm(account: Account) -> Alarm | None:
    if not account.active_changes:
        return None
    latest = account.active_changes[-1]
    return Alarm(time=latest.detected, direction=latest.kind)


def _ranks_poorly_in_a_large_group(figures: Figures) -> bool:
    if not figures.details:
        return False
    poor = {(fault.subgroup, fault.level) for fault in figures.details.subgroup_faults if fault.metric == "auroc"}
    for group in figures.details.subgroups:
        if (group.subgroup, group.level) in poor:
            levels = [level for level in figures.details.subgroups if level.subgroup == group.subgroup]
            # A subgroup whose size is masked counts as large. It had enough cases to be scored, so its size is masked
            # only to hide the small size of another subgroup.
            if group.cases is None or group.cases >= LARGE_GROUP * sum(level.cases or 0 for level in levels):
                return True
    return False


def _auroc_of_every_score(figures: Figures, *, has_changed: bool) -> Interval | None:
    """Return the AUROC over all scores since the model's last change, where each encounter is scored repeatedly.

    The result is None for a table with one score for each case, and if that AUROC was not measured.
    """
    if figures.encounters is None:
        return None
    if figures.checks:
        return figures.checks.auroc
    return None if has_changed else figures.auroc


def _data_problems(model: ModelFacts, table: TableFacts, size: TableSize) -> list[DataProblem]:
    problems: list[DataProblem] = []
    if table.earlier and size.has_shrunk_from(table.earlier):
        problems.append("table_shrank")
    if table.scores_stopped is not None:
        problems.append("scores_stopped")
    if model.scores_stuck is not None:
        problems.append("scores_stuck")
    if table.overdue >= MOST_OVERDUE:
        problems.append("outcomes_stopped")
    if model.late_outcomes:
        problems.append("late_outcomes")
    if table.share_lost > MOST_LOST:
        problems.append("outcomes_missing")
    return problems


def validation_of(
    watched: Watched,
    figures: Figures,
    model: ModelFacts,
    table: TableFacts,
    monitor: MonitorConfig,
    retraining: AgainstRetraining | None = None,
) -> ModelValidation:
    """Judge one model, and put all that is known of it together."""
    stream = watched.stream
    account = watched.account
    rows = table.rows
    if figures.cases and masking.is_small(rows - figures.cases):
        # The table's true size, less the cases that count, would reveal the few that were left out.
        rows = figures.cases
    size = TableSize.following(table.earlier, rows, account.judged_until)
    circumstances = Circumstances(
        data_problems=_data_problems(model, table, size),
        has_damaged_inputs=bool(model.damaged),
        has_urgent_damage=any(row.is_urgent for row in model.damaged),
        has_new_categories=bool(model.with_new_categories),
        auroc_of_every_score=_auroc_of_every_score(figures, has_changed=watched.current_start > 0),
        card_auroc=model.promised.get("auroc"),
        ranks_poorly_in_a_group=_ranks_poorly_in_a_large_group(figures),
        is_behind_retraining=bool(retraining and retraining.is_clearly_better),
    )
    current_cases = stream.between(watched.current_start, len(stream))
    judgement = judge(account, current_cases, circumstances)
    figures = _with_cases_needed(figures, current_cases, watched.current_rows)
    if figures.encounters is None and not model.late_outcomes:
        overall = figures_of(stream) if watched.current_start else account.current
        figures = with_analytic_intervals(figures, overall, account.current)
    if account.current.has_constant_risks:
        figures = without_slopes(figures)
    return ModelValidation(
        **dict(figures),
        **dict(account),
        **dict(judgement),
        model=model.with_small_counts_masked(),
        pending=masking.published(table.pending),
        share_lost=None if masking.is_small(table.lost) else round(table.share_lost, 2),
        alarm=_alarm(account),
        monitor=monitor,
        not_monitored=_not_monitored(stream),
        scores_stopped=table.scores_stopped,
        table=size if size.rows >= SMALLEST_COUNT else None,
        earlier_table=table.earlier,
        retraining=retraining,
    )
