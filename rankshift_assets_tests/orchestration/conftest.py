import functools
import shutil

import pytest

from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets_tests.helpers import CHEAPEST, made_up_cases, write_study
from rankshift_assets_tests.orchestration.loaded_study import Loaded
from rankshift_assets_tests.orchestration.monitored_study import Monitored, live_through_five_runs
from rankshift_assets_tests.orchestration.servers import webhook_server


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    """The folder of a small study that has been materialised once. Tests work on copies."""
    folder = tmp_path_factory.mktemp("first")
    write_study(folder, made_up_cases(500), **CHEAPEST)
    (folder / "out").mkdir()
    with open_instance(folder / "out") as instance:
        Loaded(folder, instance).materialise()
    return folder


@pytest.fixture
def reload(first, tmp_path):
    """A function that loads a copy of the materialised study, as "Reload definitions" would."""
    shutil.copytree(first, tmp_path, symlinks=True, dirs_exist_ok=True)
    with open_instance(tmp_path / "out") as instance:
        yield functools.partial(Loaded, tmp_path, instance)


@pytest.fixture(scope="session")
def five_runs(tmp_path_factory):
    """The record of a monitoring study that has had five runs, and has told a webhook of each."""
    return live_through_five_runs(tmp_path_factory.mktemp("monitored"))


@pytest.fixture
def monitored(five_runs, tmp_path):
    """A copy of the monitoring study after its five runs."""
    shutil.copytree(five_runs.folder, tmp_path, symlinks=True, dirs_exist_ok=True)
    with Monitored.opened(tmp_path) as study:
        yield study


@pytest.fixture
def webhook():
    """A webhook server on loopback, whose URL is in the variable that the monitoring study names."""
    with webhook_server() as server:
        yield server
