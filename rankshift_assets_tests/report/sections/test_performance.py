"""The sentences on the change in performance explain two estimates that disagree."""

from types import SimpleNamespace

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.sections import performance
from rankshift_assets_tests.report.sections.examples import around


def told(change, protocol_change=0.0, published_study=None):
    """Return the sentences of a study whose mean AUROC and AUPRC both made `change`."""
    comparison = SimpleNamespace(
        recommendation=SimpleNamespace(
            average_change=dict.fromkeys(("auprc_at_reference", "auroc"), change),
            training_size=SimpleNamespace(compared=500, random=700),
        ),
        names=DisplayNames(),
        published_study=published_study,
        adjustment=SimpleNamespace(
            reference_prevalence=0.1,
            change_intervals={
                "auprc_at_reference": Interval(**around(0)),
                "auroc": Interval(**around(protocol_change)),
            },
        ),
        ranking=SimpleNamespace(
            scores=[SimpleNamespace(design="random", metric="auroc", mean=mean) for mean in (0.69, 0.71)]
        ),
    )
    return " ".join(performance.sentences(comparison))


def test_a_protocols_change_that_is_shown_and_rests_on_an_unlucky_split_says_why_it_differs():
    steady = PerformanceChange(before=0.74, after=0.745, change=around(0.005), direction="unclear")
    text = told(steady, 0.066, published_study=object())
    assert "+6.6%, differs because it starts from one random test split alone, which happened to score 0.700" in text
    assert "protocol" not in told(steady, 0.01, published_study=object())
    assert "protocol" not in told(steady, 0.066)


def test_training_size_is_mentioned_only_where_it_explains_a_notable_part_of_a_change():
    def fall(from_size):
        return PerformanceChange(
            before=0.8, after=0.7, change=around(-0.1), direction="fell", from_size=around(from_size)
        )

    assert "Training on 500 cases" in told(fall(-0.05))
    assert "Training on" not in told(fall(-0.002))
