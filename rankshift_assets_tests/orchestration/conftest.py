import functools
import shutil

import pytest

from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets_tests.helpers import CHEAPEST, made_up_cases, write_study
from rankshift_assets_tests.orchestration.loaded_study import Loaded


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
