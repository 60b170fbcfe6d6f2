import pytest

from rankshift_assets.cli.commands import commands


@pytest.mark.parametrize("command", ["compare", "validate"])
def test_the_two_words_of_alert_become_the_study_files_mapping(command):
    def alert_from(*options):
        return commands.commands[command].make_context(command, ["cases.csv", *options]).params["alert"]

    assert alert_from("--alert", "sensitivity", "0.8") == {"sensitivity": 0.8}
    assert alert_from() is None
