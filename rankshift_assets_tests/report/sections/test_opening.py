"""The glossary explains the terms that a report uses, and no others."""

from types import SimpleNamespace

from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cells import Table
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections.opening import terms


def test_the_glossary_has_the_terms_of_the_answer_the_text_and_the_tables_on_the_page():
    results = SimpleNamespace(
        answer=Answer(headline="Its AUROC is low.", parts=[], terms="", warnings=[]),
        comparison=None,
        validation={"old": SimpleNamespace(model=SimpleNamespace(is_probability=True))},
    )
    section = Section(
        "Does it hold?",
        "Recalibrating would help.",
        tables={"shown": Table("By period", [{"O/E": 1}])},
        files={"linked": Table("Scores", [{"Log loss": 1}])},
    )
    assert list(terms(results, [section])) == ["AUROC", "O/E", "Recalibrate, refit", "Brackets"]
