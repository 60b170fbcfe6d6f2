"""The attributes of pickled objects, for their `__setstate__`. What a pickle lacks tells its age."""

from typing import Any

import numpy as np

State = dict[str, Any]
NO_TAILS = 1e30


def scaler_state(state: State) -> State:
    """The first release had neither a log scale nor tails. In the second, the tails began at 50 SDs."""
    if "log_units" not in state:
        return state | {"log_units": np.zeros(len(state["centre"])), "tail_from": NO_TAILS}
    return {"tail_from": 50.0} | state


def preprocessor_state(state: State) -> State:
    """The first release had no indicators, gave code 0 to a new category, and read every signal.

    Neither release rounded numbers to 32 bits.
    """
    hourly = state["hourly_scaler"]
    return {
        "dtype": "float64",
        "indicators": (),
        "commonest": dict.fromkeys(state["categories"], 0),
        "seen_signals": np.ones(len(hourly.centre), bool) if hourly else None,
    } | state


def tokeniser_state(state: State) -> State:
    """The first release had no indicators."""
    return {"n_indicators": 0} | state
