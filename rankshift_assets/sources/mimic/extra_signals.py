"""The chart items and laboratory tests that a study of MIMIC-IV adds to the built-in signals."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rankshift_assets.sources.config import MAX_SIGNALS, ConfigModel, as_list
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.mimic import items

MAX_ITEMIDS = 100
EventTable = Literal["chartevents", "labevents"]
ITEMIDS: dict[EventTable, range] = {"chartevents": range(220_000, 300_000), "labevents": range(50_000, 60_000)}
"""The range in which MIMIC-IV's item ids lie, for each table of events."""


def _without_module(table: Any) -> Any:
    """Return a table's name without its folder, so that `icu/chartevents` is accepted for `chartevents`."""
    return table.removeprefix("icu/").removeprefix("hosp/") if isinstance(table, str) else table


class ExtraSignal(ConfigModel):
    """One entry of `extra_signals`: the MIMIC-IV items that make up a signal, and its plausible limits."""

    table: Annotated[EventTable, BeforeValidator(_without_module)]
    itemids: Annotated[list[int], BeforeValidator(as_list), Field(min_length=1, max_length=MAX_ITEMIDS)]
    limits: tuple[float | None, float | None] = (None, None)
    ordered: bool = False
    """Whether the user confirms that the item's numbers form an ordered scale, although it is charted in words.

    Without this, a chart item whose numbers look like mere codes for its words is refused.
    """

    @model_validator(mode="after")
    def _validate(self) -> Self:
        known = ITEMIDS[self.table]
        for itemid in self.itemids:
            if itemid not in known:
                raise ValueError(
                    f"{itemid} is no item of {self.table}, whose itemids lie between {known[0]} and {known[-1]}"
                )
        low, high = self.limits
        if low is not None and high is not None and low > high:
            raise ValueError("'limits' must be [lowest, highest]")
        return self

    def item(self, name: str) -> items.Item:
        """Return the item ids and limits in the form that the built-in signals have, under the given name."""
        low, high = self.limits
        scale = items.Scale(-math.inf if low is None else low, math.inf if high is None else high)
        return items.Item(name, tuple(sorted(set(self.itemids))), unit="", scales=(scale,))

    def signal(self, name: str) -> Signal:
        """Return which predictors are made from this signal: the same as from a built-in signal of the same table."""
        return items.lab_signal(name, hourly=True) if self.table == "labevents" else items.chart_signal(name)

    def in_words(self) -> str:
        """Return the table, item ids and limits as a phrase for the report's methods."""
        low, high = self.limits
        parts = [f"{self.table} {', '.join(map(str, self.itemids))}"]
        if low is not None:
            parts.append(f"at least {low:g}")
        if high is not None:
            parts.append(f"at most {high:g}")
        return "; ".join(parts)


def _require_valid_names(signals: dict[str, ExtraSignal]) -> dict[str, ExtraSignal]:
    """Return the signals sorted by name. Raise a ValueError for a name that is malformed or already built in."""
    taken = {*items.BY_NAME, *(signal.name for signal in items.SIGNALS)}
    for name in signals:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
            raise ValueError(f"'{name}' cannot name a signal; use up to 64 lower-case letters, digits and '_'")
        if name in taken:
            raise ValueError(f"'{name}' is a built-in signal; choose another name")
    # Sort, so that reordering the study file does not reorder the predictors and change the results.
    return dict(sorted(signals.items()))


ExtraSignals = Annotated[dict[str, ExtraSignal], Field(max_length=MAX_SIGNALS), AfterValidator(_require_valid_names)]


def extra_itemids(signals: dict[str, ExtraSignal], table: EventTable) -> list[int]:
    """Return the item ids of the extra signals in `table` that no built-in signal uses.

    The slow scan of the large files depends only on these ids, so renaming a signal or changing its limits does not
    repeat the scan.
    """
    wanted = {itemid for signal in signals.values() if signal.table == table for itemid in signal.itemids}
    return sorted(wanted - set(items.itemids_of(items.BY_NAME.values())))
