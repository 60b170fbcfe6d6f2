"""Writes out a logistic regression's whole equation, so that a reader can work out a risk by hand."""

from rankshift_assets.analysis.shift.recalibration import LEAST_RISK
from rankshift_assets.deployed.recipe import Equation, RecalibrationRecord
from rankshift_assets.report.card.markdown import plain, table
from rankshift_assets.training.preprocessing import FURTHEST
from rankshift_assets.training.scaling import BOUND, TAIL_FROM, tail_slope

DIGITS = "z.7g"
NUMBERS = f"""\
For each number x, work out z = (x - centre) / spread, and add coefficient * z / sqrt(1 + z^2 / {BOUND**2:g}). The \
root keeps an extreme value from ruling the risk. If x is missing, add "if missing" instead. Should z lie beyond \
±{TAIL_FROM:g}, use ±{TAIL_FROM:g} there, and add ±coefficient * {tail_slope(TAIL_FROM):{DIGITS}} * \
ln(|z| / {TAIL_FROM:g})."""
LINEAR_NUMBERS = f"""\
For each number x, work out z = (x - centre) / spread, and add coefficient * z. If x is missing, add "if missing" \
instead. Should z lie beyond ±{FURTHEST:g}, use ±{FURTHEST:g}."""


def _numbers(equation: Equation) -> list[str]:
    rows = [
        [
            term.predictor,
            *(f"{number:{DIGITS}}" for number in (term.centre, term.spread, term.coefficient, term.if_missing)),
        ]
        for term in equation.numbers
    ]
    logarithms = [
        f"For {plain(term.predictor)}, x is arcsinh(value / {term.log_unit:{DIGITS}})."
        for term in equation.numbers
        if term.log_unit
    ]
    rule = LINEAR_NUMBERS if equation.is_linear else NUMBERS
    return [rule, table(["Number", "Centre", "Spread", "Coefficient", "If missing"], rows), *logarithms]


def _categories(equation: Equation) -> list[str]:
    rows = [
        [term.predictor, level or "(missing)", f"{value:{DIGITS}}"]
        for term in equation.categories
        for level, value in [*term.coefficients.items(), ("(any other)", term.otherwise)]
    ]
    return ["For each category, add its coefficient.", table(["Predictor", "Category", "Coefficient"], rows)]


def equation_in_words(equation: Equation, recalibrations: list[RecalibrationRecord]) -> list[str]:
    """Return the Markdown paragraphs and tables that take a reader from a case's predictors to its risk."""
    steps = [
        f"Then recalibrate: keep the risk between {LEAST_RISK:g} and {1 - LEAST_RISK:g}, take"
        f" L = {record.line.intercept:{DIGITS}} + {record.line.slope:{DIGITS}} * ln(risk / (1 - risk)),"
        " and work out the risk from that L."
        for record in recalibrations
    ]
    return [
        f"Start the log odds L at the intercept, {equation.intercept:{DIGITS}}.",
        *(_numbers(equation) if equation.numbers else []),
        *(_categories(equation) if equation.categories else []),
        "The risk is 1 / (1 + exp(-L)). The coefficients are penalised, and are no effects of treatment.",
        *steps,
    ]
