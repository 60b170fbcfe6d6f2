import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from rankshift_assets.sources.synthetic.release import write_release
from rankshift_assets_tests.helpers import ROOT

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

# A shell's background job ignores SIGINT, and so would every process that a test starts: Ctrl-C would interrupt
# nothing, and `dagster dev`, which treats SIGTERM as it does SIGINT, would never stop.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("RANKSHIFT_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip("the open data are absent; RANKSHIFT_TEST_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def synthetic_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic") / "release"
    write_release(folder, 1500, label="3.1")
    return folder


def pytest_collection_modifyitems(items):
    """The tests that wait on the daemon take longest, so they start first."""
    items.sort(key=lambda item: item.path.name != "test_ui.py")
