"""The warning about an inclusion rule that leaves out far more of one era than of another."""

from types import SimpleNamespace

import pandas as pd
import pytest

from rankshift_assets.analysis.description import DataWarning
from rankshift_assets.analysis.exclusions import uneven_losses
from rankshift_assets.report.cautions import uneven_rule_cautions
from rankshift_assets.sources.eras import ERAS


def cases(counts):
    return pd.DataFrame({"era": pd.Series(list(ERAS)).repeat(counts)})


def losses(kept, lost_by_rule):
    excluded = [
        cases(lost).assign(rule=rule, rule_number=number) for number, (rule, lost) in enumerate(lost_by_rule.items(), 1)
    ]
    return uneven_losses(cases(kept), pd.concat(excluded))


@pytest.mark.parametrize(
    ("kept", "lost", "is_uneven"),
    [
        ([750, 300, 140], [250, 100, 260], True),
        ([380, 160, 60], [620, 240, 340], True),
        ([750, 300, 280], [250, 100, 120], False),
        ([15, 15, 10], [5, 5, 12], False),
    ],
)
def test_a_loss_is_uneven_if_the_difference_is_large_and_clear(kept, lost, is_uneven):
    assert bool(losses(kept, {"Sick": lost})) == is_uneven


def test_the_warning_gives_the_shares_that_reached_a_rule_and_spares_rules_on_time():
    uneven = losses([650, 200, 40], {"Recent": [0, 0, 900], "Sick": [250, 100, 260], "Adult": [100, 100, 100]})
    assert [loss.rule for loss in uneven] == ["Recent", "Sick", "Adult"]
    cohort = SimpleNamespace(uneven_losses=uneven, warnings=[DataWarning(check="rule_coverage", problems=["no sofa"])])
    (warning,) = uneven_rule_cautions(cohort, ["Sick"])
    assert warning.detail.startswith(
        "The rule 'Sick' left out about 65% of the test era, against 25% of the training era and 25% of the validation"
    )
    assert warning.detail.endswith("missing data: no sofa.")
