"""The tables of the section on the rankings."""

import math

from rankshift_assets.analysis.selection.ranking import Ranking, ReferenceScore
from rankshift_assets.report.sections import rankings


def test_a_reference_score_that_no_later_case_has_says_so():
    scores = dict.fromkeys(("auprc", "auroc", "auprc_at_reference"), math.nan)
    absent = ReferenceScore(score="news", design="temporal", cases=0, of=200, intervals={}, **scores)
    (row,) = rankings.reference_scores(Ranking.model_construct(reference_scores=[absent])).text
    assert row[2:] == ["0", "200", "no case has it", "no case has it"]
