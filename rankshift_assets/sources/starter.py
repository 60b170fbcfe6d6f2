"""The lines that every study file from `rankshift init` shares."""

import json
from collections.abc import Sequence

from rankshift_assets.keys.eras import ERAS

BUDGET = """\
# quick is a first look. For a paper use paper: 30 trials, 5 seeds and 19 placebos. `rankshift plan` estimates its time.
budget: quick
"""


def quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def era_lines(spans: Sequence[Sequence[object]]) -> str:
    """An empty span leaves its era to be filled in."""
    values = [f" [{span[0]}, {span[1]}]" if span else "" for span in spans]
    return "eras:\n" + "".join(f"  {era}:{value}\n" for era, value in zip(ERAS, values, strict=True))
