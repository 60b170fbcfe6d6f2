import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError

from rankshift_assets.errors import InputError
from rankshift_assets.sources.expressions import Expression, evaluate, evaluate_condition

CASES = pd.DataFrame({"Heart rate": [80, None, 120], "word": ["1", "secret", "3"]}, [5, 6, 7])


def test_an_unknown_condition_does_not_pass():
    assert evaluate_condition(CASES, "fast", "heart_rate > 100").to_dict() == {5: False, 6: False, 7: True}


def test_a_division_by_zero_is_refused_unless_it_is_tried():
    with pytest.raises(InputError, match="try"):
        evaluate(CASES, "1 / (heart_rate - 80)", "key")
    assert evaluate(CASES, 'try(1 / ("Heart rate" - 80))', "key").isna().to_list() == [True, True, False]


@pytest.mark.parametrize(
    "expression",
    [
        "(SELECT count(*) FROM read_csv('cases.csv'))",
        "1 FROM 'cases.csv'",
        "1; COPY cases TO 'copy.csv'",
        "1 UNION SELECT 2",
        "1, 2",
        "word IN (FROM glob('*'))",
        "avg(heart_rate)",
        "heart_rate - avg(heart_rate) OVER ()",
        "random()",
        "now()",
        "current_date",
        "age(born)",
        "getenv('HOME')",
        "COLUMNS(*)",
        "heart rate",
        "age >",
    ],
)
def test_what_reaches_beyond_one_case_is_refused(expression):
    with pytest.raises(ValidationError):
        TypeAdapter(Expression).validate_python(expression)


def test_the_engine_itself_reads_no_file(tmp_path):
    file = tmp_path / "other.csv"
    file.write_text("a\n1\n")
    with pytest.raises(InputError, match="disabled"):
        evaluate(CASES, f"(SELECT count(*) FROM read_csv('{file}'))", "key")


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("word::INT > 1", "fails for some cases"),
        ("hart_rate > 1", "Did you mean 'Heart rate'"),
        ("word", "not a condition"),
    ],
)
def test_faults_name_the_rule_and_no_value(condition, message):
    with pytest.raises(InputError, match=f"include.rule: .*{message}") as refusal:
        evaluate_condition(CASES, "rule", condition)
    assert "secret" not in str(refusal.value)
