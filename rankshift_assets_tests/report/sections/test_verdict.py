"""The sentences that let a reader reconcile the cost of a random split with the table of chances and gaps."""

from types import SimpleNamespace

from rankshift_assets.report.sections.verdict import basis_of_the_cost


def test_the_cost_says_on_which_patients_it_rests():
    of_one_split = basis_of_the_cost(SimpleNamespace(random_splits=1))
    of_several = basis_of_the_cost(SimpleNamespace(random_splits=5))
    assert "without the patients who were used to select" in of_one_split
    assert "corrected for patients who were used both" in of_several
