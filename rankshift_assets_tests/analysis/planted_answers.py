"""Calibrated scorers of known strength, and the answer that a study would give about them."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from rankshift_assets.analysis.clinical import measures
from rankshift_assets.analysis.clinical.alerts import alert_rates, confusion_tables
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.recommendation import AnalysisInputs, Findings, recommend
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cautions import cautions
from rankshift_assets.report.comparison_answer import in_words
from rankshift_assets.report.cost_sentences import behind_the_reply
from rankshift_assets.report.sections import recommendation
from rankshift_assets_tests.analysis.planted import complete, judge

MEASURES = MetricSettings(0.2, [0.1, 0.2, 0.3], alert_rate=0.2)


class FindingsInWords(Findings, Answer):
    """The numbers and the words of an answer together, as the key `answer` of results.json has them."""

    limited_by: str | None
    verdict: Verdict
    """The verdict, which results.json has under a key of its own."""
    further_down: list[str]
    """The sentences of the sections on the recommendation and on the cost, and the warnings in full."""


def scorers(designs, *, cases=1500, share=None, seeds=1, luck=0.0):
    """Calibrated risks. `designs` gives each algorithm's distance between the classes, and `share` the prevalence."""
    rng, parts = np.random.default_rng(0), []
    for at, (design, split) in enumerate((design, split) for design in designs for split in ("validation", "test")):
        rate = (share or {}).get(design, 0.2)
        ids, outcome = at * cases + np.arange(cases), (rng.random(cases) < rate).astype(int)
        shared = rng.normal(size=cases)
        for algorithm, distance in designs[design].items():
            noise = np.sqrt(0.95) * shared + np.sqrt(0.05) * rng.normal(size=cases)
            for seed in range(seeds):
                own = distance + luck * (seed - (seeds - 1) / 2)
                risk = expit(logit(rate) + own * (noise + own * outcome) - own**2 / 2)
                names = {"algorithm": algorithm, "design": design, "seed": seed, "split": split}
                parts.append(
                    pd.DataFrame({"case_id": ids, "patient_id": ids, **names, "outcome": outcome, "risk": risk})
                )
    return complete(pd.concat(parts, ignore_index=True))


def answer(rows, metric="auprc", **more):
    verdict, evidence, resampled = judge(rows, MEASURES, metric)
    latest = rows.query("design == 'temporal' and split == 'test'")
    clinical = Clinical(
        clinical=measures.clinical_measures(latest, resampled),
        alerts=alert_rates(confusion_tables(latest), dict.fromkeys(latest["algorithm"], MEASURES.thresholds)),
        subgroups=[],
    )
    found = recommend(AnalysisInputs(rows, resampled, clinical.clinical, MEASURES, 200, **more), evidence, verdict)
    words = in_words(found, verdict, clinical, cautions(found, verdict, clinical))
    section = recommendation.section_of(found, verdict)
    further_down = [section.answer, *section.sentences, *behind_the_reply(found, verdict, rows["seed"].nunique())]
    further_down += [warning.in_full for warning in words.warnings]
    limited_by = found.unsettled.limited_by if found.unsettled else None
    return FindingsInWords(
        **dict(found), **dict(words), limited_by=limited_by, verdict=verdict, further_down=further_down
    )


def kinds(found):
    return {warning.kind for warning in found.warnings}


def text(found):
    return " ".join([*found.paragraphs, found.terms, *found.further_down])
