"""Every warning has a place in the order of gravity, and the first screen shows each once."""

import re
from typing import get_args

from rankshift_assets.analysis.clinical.performance_checks import Fault
from rankshift_assets.analysis.monitoring.judgement import DataProblem, ModelFault
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cautions import GRAVEST_FIRST, Caution, Leaks, gravest_first
from rankshift_assets_tests.helpers import ROOT

SAID_UNDER_ANOTHER_KIND = {"inputs_damaged", "ranks_worse", "below_its_card", "ranks_poorly_in_a_group"}


def test_every_kind_of_warning_has_its_place():
    source = "".join(path.read_text() for path in (ROOT / "rankshift_assets").rglob("*.py"))
    written = set(re.findall(r'\b(?:Caution|WarningFlag)\(\s*kind="(\w+)"', source))
    assert "too_few_cases" in written
    kinds = written | {*get_args(Fault), *get_args(DataProblem), *get_args(ModelFault)}
    assert kinds - SAID_UNDER_ANOTHER_KIND <= set(GRAVEST_FIRST)


def test_two_leaks_are_one_warning_that_comes_first_and_a_minor_one_is_left_to_the_caveats():
    warnings = [
        Caution(kind="too_few_cases", text="Few."),
        Caution(kind="miscalibrated", text="Of another model.", is_minor=True),
        *Leaks(vouched=[], known=["Codes come too late.", "Results come too late."]).cautions,
    ]
    answer = Answer(headline="So.", parts=[], terms="", warnings=gravest_first(warnings))
    leak, few = answer.main_warnings
    assert ("recorded after the prediction" in leak, few) == (True, "Few.")
    assert [warning.in_full for warning in answer.warnings] == [
        "Codes come too late.",
        "Results come too late.",
        "Few.",
        "Of another model.",
    ]
    assert answer.warns_of("codes come too late")
    assert not answer.warns_of("coverage changes")
