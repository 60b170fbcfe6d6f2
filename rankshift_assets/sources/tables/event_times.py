"""Works out the outcome of each score in a log, from the time of the score and the time of its encounter's event."""

from dataclasses import dataclass

import pandas as pd

from rankshift_assets.sources.cells import dates, identifiers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.times import AS_DIGITS

EARLIEST_EVENT = pd.Timedelta(days=366)
"""An event time that lies further than this before a log's first score is taken for a code, such as 1900-01-01."""
LATEST_EVENT = pd.Timedelta(days=30 * 365)
"""An event time that lies further than this after a log's last score is taken for a code, such as 9999-12-31."""


def encounter_ids(table: RawTable, encounter: str, patient: str | None) -> pd.Series:
    """Return each row's encounter id. If encounters are numbered within each patient, it includes the patient."""
    ids = identifiers.identifiers(table[encounter])
    if patient is None:
        return ids
    patients = identifiers.identifiers(table[patient])
    patient_number = pd.Series(pd.factorize(patients)[0], patients.index)
    if patient_number.equals(patient_number.groupby(ids, sort=False).transform("first")):
        return ids
    return patients.astype("str") + "/" + ids.astype("str")


def are_whole_days(time: pd.Series) -> bool:
    """Return whether every known time is midnight, as in a column of dates without a time of day."""
    known = time.dropna()
    return bool((known == known.dt.normalize()).all())


@dataclass(frozen=True)
class EventClock:
    """Reads a log's times of scoring and of events, and measures how long before its event each score was made."""

    time: str
    event_time: str
    encounter: str | None
    patient: str | None
    day_first: bool | None
    time_zone: str | None

    def _parse(self, scored: RawColumn, event: RawColumn) -> tuple[pd.Series, pd.Series]:
        """Return the times of the scores and of the events, as timestamps that can be compared with each other."""
        for column in (scored, event):
            first_values = column.values[:100].astype("str")
            are_numbers = first_values.str.fullmatch(r"-?\d+([.,]\d+)?").all()
            if are_numbers and not first_values.str.fullmatch(AS_DIGITS).all():
                column.refuse_all(
                    "numbers, where a log with event times needs dates with a time of day, such as 2020-12-31 14:30."
                )
        scored_type = dates.settle(scored, self.day_first)
        event_type = dates.settle(event, self.day_first)
        if event_type.order is None:
            event_type = event_type.model_copy(update={"order": scored_type.order})
        scored_at = dates.dates(scored, scored_type)
        event_at = dates.dates(event, event_type)
        if dates.has_zone(scored_at) == dates.has_zone(event_at):
            return scored_at.dt.tz_localize(None), event_at.dt.tz_localize(None)
        if self.time_zone is None:
            event.refuse_all(
                f"only one of this column and '{scored.name}' has a time zone, so their times cannot be compared."
                " Set 'time_zone' to the zone of the times that have none."
            )
        if dates.has_zone(scored_at):
            return scored_at.dt.tz_convert(self.time_zone).dt.tz_localize(None), event_at
        return scored_at, event_at.dt.tz_convert(self.time_zone).dt.tz_localize(None)

    def _require_comparable(self, table: RawTable, scored_at: pd.Series, event_at: pd.Series) -> None:
        """Refuse event times that are codes for no event, and times of which only one side has a time of day."""
        scored = table[self.time]
        event = table[self.event_time]
        # The limits come from the bulk of the scores, so that a code among the scores' own times cannot move them.
        first, last = scored_at.quantile([0.01, 0.99])
        event.refuse_rows(
            (event_at < min(first, scored_at.min()) - EARLIEST_EVENT) | (event_at > last + LATEST_EVENT),
            "an event time that is years away from every score. If it means that there was no event, leave the cell"
            " blank, or list the value under 'missing'.",
        )
        events_have_clock = not are_whole_days(event_at)
        message = (
            "dates with no time of day, while '{}' has times of day. A score on the day of the event may have come"
            " before or after the event. Export both columns with their times, or cut both to dates under 'derive'."
        )
        if not events_have_clock and not are_whole_days(scored_at):
            event.refuse_all(message.format(scored.name))
        if (
            events_have_clock
            and scored.is_text
            and are_whole_days(scored_at)
            and not scored.text.str.contains(":").any()
        ):
            scored.refuse_all(message.format(event.name))

    def lead_hours(self, table: RawTable) -> pd.Series:
        """Return the hours from each score to its encounter's event, or NaN if the encounter had no event.

        The event's time may stand in all of an encounter's rows, or only in some of them.
        """
        event = table[self.event_time]
        if event.values.empty:
            return pd.Series(float("nan"), table.rows)
        scored_at, event_at = self._parse(table[self.time], event)
        self._require_comparable(table, scored_at, event_at)
        if self.encounter:
            first_event = event_at.groupby(encounter_ids(table, self.encounter, self.patient), sort=False).transform(
                "min"
            )
            event.refuse_rows(
                event_at > first_event,
                f"a second event time in one '{self.encounter}'. Give each encounter the time of its first event. If"
                " these are separate admissions, the encounter must be the admission and not the patient.",
            )
            event_at = first_event
        return (event_at - scored_at) / pd.Timedelta(hours=1)
