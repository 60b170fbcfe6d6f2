"""The sentences that let a reader reconcile the cost of a random split with the table of chances and gaps."""

from types import SimpleNamespace

from rankshift_assets.report.sections.verdict import basis_of_the_cost


def test_the_cost_says_on_which_patients_it_rests():
    of_one_split = basis_of_the_cost(SimpleNamespace(random_splits=1))
    of_several = basis_of_the_cost(SimpleNamespace(random_splits=5))
    assert "the loss is measured without those patients" in of_one_split
    assert "corrected for that overlap" in of_several
