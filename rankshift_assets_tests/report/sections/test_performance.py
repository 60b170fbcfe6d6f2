"""The sentences on the change in performance explain two estimates that disagree."""

from types import SimpleNamespace

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.sections import performance
from rankshift_assets_tests.report.sections.examples import around


def test_a_protocols_change_that_rests_on_an_unlucky_split_says_why_it_differs():
    def told(protocol):
        steady = PerformanceChange(before=0.74, after=0.745, change=around(0.005), direction="unclear")
        metrics = ("auprc_at_reference", "auroc")
        results = SimpleNamespace(
            recommendation=SimpleNamespace(average_change=dict.fromkeys(metrics, steady), training_size=None),
            names=DisplayNames(),
            adjustment=SimpleNamespace(
                change_intervals={"auprc_at_reference": Interval(**around(0)), "auroc": Interval(**protocol)}
            ),
            ranking=SimpleNamespace(
                scores=[SimpleNamespace(design="random", metric="auroc", mean=mean) for mean in (0.69, 0.71)]
            ),
        )
        return " ".join(performance.sentences(results))

    assert "AUROC, +6.6%, reads otherwise because it starts from one random test split" in told(around(0.066, 0.058))
    assert "happened to score 0.700" in told(around(0.066, 0.058))
    assert "protocol" not in told(around(0.01))
