"""Calibration, decision curves, risk by outcome and subgroups. Each figure is a mean over the seeds."""

import warnings

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.lowess import smooth
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, BootstrapDraws, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings, counted_as, net_benefit_by_case
from rankshift_assets.engine.results import Real, Result, omitted_if_none
from rankshift_assets.schemas import TEMPORAL
from rankshift_assets.sources import censoring

RISK_GRID = np.arange(1, 100) / 100
NEAREST_TO_CERTAIN = 1e-6
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
FEW_EVENTS = 100
PATIENTS = "Patients"
"""The name of the subgroup of new and returning patients."""
MOST_SUBGROUP_RESAMPLES = 500
SUBGROUP_METRICS = ("auroc", "auprc", "brier", "observed_over_expected")


class CalibrationCurve(Result):
    risk: list[float] = []
    observed: list[Real] = []
    low: list[Real] | None = omitted_if_none()
    high: list[Real] | None = omitted_if_none()
    """The 95% band, under the temporal design."""


class DecisionCurve(Result):
    threshold: list[float]
    net_benefit: list[float]


class ClinicalMeasures(Result):
    algorithm: str
    design: str
    prevalence: float
    slope: Interval
    intercept: Interval
    observed_over_expected: Interval
    brier: Interval
    auroc: Interval | None = None
    auprc: Interval | None = None
    net_benefit: dict[str, Interval] = {}
    """By threshold."""
    log_loss: float
    calibration_curve: CalibrationCurve
    decision_curve: DecisionCurve
    risk_quantiles: dict[str, list[float]]


class SubgroupScores(Result):
    """A withheld count is None. `scores` is by algorithm and metric, and is empty where a class is too small.

    Where a count is withheld the scores have two decimals. Later patients with enough events also have a `slope`.
    """

    subgroup: str
    level: str
    design: str
    cases: int | None
    positives: int | None
    few_events: bool
    scores: dict[str, dict[str, Interval]]


class Clinical(Result):
    clinical: list[ClinicalMeasures]
    subgroups: list[SubgroupScores]


def _coefficient(fit: pd.DataFrame, *, slope: bool) -> tuple[float, float]:
    """The calibration slope, or the intercept with the slope held at 1, and its SE with patients as clusters."""
    from scipy.special import logit
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    fit = fit[fit["weight"] > 0]
    weight = (fit["weight"] / fit["weight"].mean()).to_numpy()
    outcome, log_odds = fit["outcome"].to_numpy(), logit(fit["risk"].clip(NEAREST_TO_CERTAIN, 1 - NEAREST_TO_CERTAIN))
    one, other = (log_odds[outcome == value] for value in (0, 1))
    if slope and (one.max() <= other.min() or other.max() <= one.min()):
        return np.nan, np.nan  # The risks are constant or part the classes, and no slope is best.
    constant = np.ones((len(fit), 1))
    if slope:
        model = GLM(outcome, np.column_stack([constant, log_odds]), families.Binomial(), var_weights=weight)
    else:
        model = GLM(outcome, constant, families.Binomial(), offset=log_odds.to_numpy(), var_weights=weight)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They concern convergence, which is looked at below.
        found = model.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(fit["patient_id"])[0]})
        # Far from calibration the iteration can run off and still report success, but the score is then not zero.
        settled = np.abs(model.score(found.params)).max() < 1e-4 * len(fit)
    return (found.params[-1], found.bse[-1]) if settled else (np.nan, np.nan)


def _over_seeds(coefficients: list[tuple[float, float]]) -> Interval:
    values, errors = np.array(coefficients).T
    between = values.var(ddof=1) / len(values) if len(values) > 1 else 0
    reach = 1.96 * np.sqrt(np.mean(errors**2) + between)
    return Interval(estimate=values.mean(), low=values.mean() - reach, high=values.mean() + reach)


def _calibration_curve(fits: list[pd.DataFrame], *, with_band: bool) -> CalibrationCurve:
    """LOWESS of the outcome on the risk, short of the ten lowest and the ten highest risks."""
    fits = [fit[fit["weight"] > 0] for fit in fits]
    risks = np.sort([fit["risk"] for fit in fits])
    ends = masking.SMALLEST_COUNT
    grid = RISK_GRID[(risks[:, ends - 1].max() <= RISK_GRID) & (risks[:, -ends].min() >= RISK_GRID)]
    if len(grid) < 2:
        return CalibrationCurve()
    observed, low, high = (values.tolist() for values in smooth(fits, grid))
    return CalibrationCurve(
        risk=grid.tolist(), observed=observed, low=low if with_band else None, high=high if with_band else None
    )


def _of(resampled: BootstrapDraws, design: str, algorithm: str, metrics: tuple[str, ...]) -> dict[str, Interval]:
    return {metric: resampled[design][metric].interval_of(algorithm) for metric in metrics}


def _quantiles(cases: pd.DataFrame) -> list[float]:
    return np.quantile(cases["risk"], QUANTILES, weights=cases["weight"], method="inverted_cdf").round(4).tolist()


def net_benefits(scores: dict[str, Interval]) -> dict[str, Interval]:
    """The net benefits among `scores`, by their threshold."""
    return {name.removeprefix("net_benefit_"): scores[name] for name in scores if name.startswith("net_benefit_")}


def clinical_measures(test: pd.DataFrame, resampled: BootstrapDraws) -> list[ClinicalMeasures]:
    measures = []
    for (design, algorithm), rows in test.groupby(["design", "algorithm"]):
        fits = [fit for _, fit in rows.groupby("seed")]
        outcome, risk, weight = (rows[name].to_numpy() for name in ("outcome", "risk", "weight"))
        count = counted_as(weight).sum()
        given_to_the_truth = np.where(outcome == 1, risk, 1 - risk).clip(NEAREST_TO_CERTAIN)
        bootstrapped = _of(resampled, design, algorithm, tuple(resampled[design]))
        measures.append(
            ClinicalMeasures(
                algorithm=algorithm,
                design=design,
                prevalence=censoring.prevalence(rows),
                slope=_over_seeds([_coefficient(fit, slope=True) for fit in fits]),
                intercept=_over_seeds([_coefficient(fit, slope=False) for fit in fits]),
                observed_over_expected=bootstrapped["observed_over_expected"],
                brier=bootstrapped["brier"],
                auroc=bootstrapped["auroc"],
                auprc=bootstrapped["auprc"],
                net_benefit=net_benefits(bootstrapped),
                log_loss=-weight @ np.log(given_to_the_truth) / count,
                calibration_curve=_calibration_curve(fits, with_band=design == TEMPORAL),
                decision_curve=DecisionCurve(
                    threshold=RISK_GRID.tolist(),
                    net_benefit=[weight @ net_benefit_by_case(outcome, risk, cut) / count for cut in RISK_GRID],
                ),
                risk_quantiles={
                    name: _quantiles(rows[outcome == value]) for name, value in (("negatives", 0), ("positives", 1))
                },
            )
        )
    return measures


def _in_a_group(
    rows: pd.DataFrame, measures: MetricSettings, resamples: int, *, with_slope: bool, withheld: bool
) -> dict[str, dict[str, Interval]]:
    resampled, scores = Bootstrap(rows, measures).run(resamples), {}
    for algorithm, own in rows.groupby("algorithm"):
        found = _of(resampled, own["design"].iloc[0], algorithm, SUBGROUP_METRICS)
        if with_slope:
            found["slope"] = _over_seeds([_coefficient(fit, slope=True) for _, fit in own.groupby("seed")])
        scores[algorithm] = {metric: masking.rough(each) if withheld else each for metric, each in found.items()}
    return scores


def _in_levels(
    rows: pd.DataFrame, level_of_case: pd.Series, measures: MetricSettings, resamples: int
) -> list[SubgroupScores]:
    level, design = level_of_case[rows["case_id"]].set_axis(rows.index), rows["design"].iloc[0]
    cases = rows.drop_duplicates("case_id")
    counts = cases["outcome"].groupby(level[cases.index], observed=True).agg(cases="size", positives="sum")
    negatives = counts["cases"] - counts["positives"]
    no_cases = masking.withheld(counts["cases"])
    no_positives = no_cases | masking.withheld(counts["positives"]) | masking.withheld(negatives)
    found = []
    for name in counts.index:
        scores, members = {}, cases[level[cases.index] == name]
        if censoring.can_be_scored(members, masking.SMALLEST_COUNT):
            # A group may be censored more than its era is.
            own = censoring.reweighted(rows[level == name])
            with_slope = design == TEMPORAL and censoring.rarer_class(members) >= FEW_EVENTS
            scores = _in_a_group(own, measures, resamples, with_slope=with_slope, withheld=no_positives[name])
        found.append(
            SubgroupScores(
                subgroup=str(level_of_case.name),
                level=name,
                design=design,
                cases=None if no_cases[name] else counts["cases"][name],
                positives=None if no_positives[name] else counts["positives"][name],
                few_events=counts["positives"][name] < FEW_EVENTS,
                scores=scores,
            )
        )
    return found


def subgroup_measures(
    test: pd.DataFrame, subgroups: pd.DataFrame | None, measures: MetricSettings, resamples: int
) -> list[SubgroupScores]:
    """Scores by each column of `subgroups` under both designs, and for new and returning patients among the later."""
    columns = (
        [] if subgroups is None else [masking.common_levels(each) for _, each in subgroups.set_index("case_id").items()]
    )
    groupings = [(rows, column) for column in columns for _, rows in test.groupby("design")]
    if (later := test[test["design"] == TEMPORAL])["returning"].any():
        returning = later.groupby("case_id")["returning"].first()
        groupings.append((later, returning.map({False: "new", True: "returning"}).rename(PATIENTS)))
    resamples = min(resamples, MOST_SUBGROUP_RESAMPLES)
    return [row for rows, column in groupings for row in _in_levels(rows, column, measures, resamples)]
