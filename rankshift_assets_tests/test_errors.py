"""The hint that follows an unknown name."""

from rankshift_assets.errors import nearest

MANY = [f"column{number}" for number in range(30)]


def test_a_known_name_that_is_a_word_of_the_unknown_one_is_suggested():
    assert nearest("SOFA_score", [*MANY, "sofa"]) == "Did you mean 'sofa'?"


def test_a_long_list_keeps_the_closest_names_and_counts_the_others():
    hint = nearest("sapsscore2", [*MANY, "saps_ii"])
    assert hint.startswith("Known: saps_ii, ")
    assert hint.endswith(", and 11 more.")
