import os

import pytest

from benchmarks import datasets


@pytest.fixture(scope="session")
def shared():
    """The loaders of the public data sets."""
    if not datasets.ROOT.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return datasets


def _forbid_skip(report):
    """In CI everything is installed, so a skip would hide a test. scikit-learn's own is let be."""
    required = os.environ.get("OPTFRAME_REQUIRE_ALL")
    if required and report.skipped and "array_api" not in report.nodeid:
        report.outcome, report.longrepr = "failed", f"skipped, but required: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))
