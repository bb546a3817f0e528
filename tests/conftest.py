import os

import pytest

from benchmarks import datasets


@pytest.fixture(scope="session")
def shared():
    """The loaders of the public data sets. Without the data a test is skipped, except in CI."""
    if not datasets.ROOT.is_dir():
        if os.environ.get("OPTFRAME_REQUIRE_ALL"):
            pytest.fail(f"{datasets.ROOT} is missing")
        pytest.skip("needs the public data sets in ../shared/data")
    return datasets
