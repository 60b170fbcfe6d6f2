"""What a study found of one algorithm, as its export records it."""

from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.deployed.recipe import LEAKS, ModelCaution, TestedFigures
from rankshift_assets.metrics import STUDY_METRICS, heading
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.clinical_sentences import subgroup_fault_text
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.sections.updating import section as updating_section
from rankshift_assets.report.sentences import listed

FIGURES = {
    **{name: heading(name) for name in STUDY_METRICS},
    "observed_over_expected": "Observed over expected outcomes",
    "slope": "Calibration slope",
}
FAULTS = {
    "no_better_than_chance": "were hardly better than chance",
    "miscalibrated": "were miscalibrated",
    "no_net_benefit": "brought no net benefit",
    "worse_than_reference": "were worse than an existing score",
    "performance_fell": "did worse than the random split promised",
    "subgroup_fault": "failed in a subgroup",
}


def _warnings_of(results: StudyResults, algorithm: str) -> list[Caution]:
    """Return the study's warnings of one algorithm. Every algorithm's subgroups are checked."""
    found = [each for each in results.answer.warnings if each.algorithm == algorithm and each.kind != "subgroup_fault"]
    if text := subgroup_fault_text(results, algorithm, results.names(algorithm)):
        found.append(Caution(kind="subgroup_fault", algorithm=algorithm, text=text))
    return found


def tested_figures(results: StudyResults, algorithm: str) -> TestedFigures:
    clinical = results.measured(results.target)[algorithm]
    sizes = [*results.splits, *results.held_out]
    tested = next(size for size in sizes if (size.design, size.split) == (results.target, "test"))
    eras = results.study.eras or {"train": "other sites", "test": "sites that they had never seen"}
    return TestedFigures(
        trained_on=eras["train"],
        tested_on=eras["test"],
        cases=tested.cases,
        positives=tested.positives,
        figures=clinical.by_metric
        | {"observed_over_expected": clinical.observed_over_expected, "slope": clinical.slope},
    )


def cautions(results: StudyResults, algorithm: str, *, is_tested: bool) -> list[ModelCaution]:
    """Return the warnings that go with every risk.

    A leak holds for any fit. A fault's size and direction hold only for the tested fits, so a refit is told of neither.
    """
    found = [ModelCaution(kind=each.kind, text=each.text) for each in results.answer.warnings if each.kind in LEAKS]
    own = _warnings_of(results, algorithm)
    tested = tested_figures(results, algorithm)
    if is_tested:
        opening = f"Its study tested it on {tested.tested_on}, and warned:"
        return found + [ModelCaution(kind=each.kind, text=f"{opening} {each.text}") for each in own]
    if own:
        faults = listed([FAULTS[each.kind] for each in own])
        text = (
            f"Earlier fits of this algorithm, trained on {tested.trained_on}, {faults} when tested on"
            f" {tested.tested_on}. This model was fitted anew and has not been tested, so it may err in the same way"
            " or in another."
        )
        found.append(ModelCaution(kind="earlier_fits", text=text))
    return found


def cautions_after_recalibration(before: list[ModelCaution]) -> list[ModelCaution]:
    """Return a parent's warnings as they hold for its recalibrated child."""
    text = (
        "Its study warned of earlier fits of this algorithm, as the card says. Recalibrating repairs only the"
        " level and the spread of the risks."
    )
    others = [each for each in before if each.kind not in (*LEAKS, "miscalibrated")]
    return [each for each in before if each.kind in LEAKS] + [ModelCaution(kind="earlier_fits", text=text)] * bool(
        others
    )


def advice(results: StudyResults, algorithm: str, updating: Updating | None) -> list[str]:
    """Return what the study says of the algorithm's tested fits. `updating` is that algorithm's backtest."""
    answer = results.answer
    name = results.names(algorithm)
    checks_of_it = next((each for each in answer.fitness if each.algorithm == algorithm), None)
    lines = [answer.headline]
    if algorithm != answer.recommended:
        as_good = algorithm in answer.as_good
        standing = "The data could not tell the two apart" if as_good else f"It found {name} clearly behind"
        lines = [f"The study recommends {results.names(answer.recommended)}, and not {name}. {standing}."]
    if not checks_of_it:
        lines.append(f"The study did not check whether {name} is fit for use. Judge that by the figures above.")
    lines += [each.text for each in _warnings_of(results, algorithm)]
    lines += [each.text for each in answer.warnings if each.algorithm is None and each.kind not in LEAKS]
    if updating and updating.recommended:
        backtest = updating_section(updating, checks_of_it)
        lines.append(" ".join(["Would updating have helped?", backtest.answer, *backtest.sentences]))
    if results.cohort and (checks := [each.check.replace("_", " ") for each in results.cohort.warnings]):
        # Their findings can name a rare signal or count a few patients.
        lines.append(f"These checks of the data gave warnings, which the study's report lists: {', '.join(checks)}.")
    return lines
