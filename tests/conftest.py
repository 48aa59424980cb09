import subprocess
import sys

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test or module that skips")


def _failed_if_skipped(report, config):
    # pytest also reports an expected failure as skipped.
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{reason} ({path}:{line}, with --no-skips)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield), collector.config)


@pytest.fixture
def daskgrn(tmp_path):
    """Run the command line as a user does, in the test's own folder."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "daskgrn", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def _cluster():
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        yield cluster


@pytest.fixture
def cluster_address(_cluster):
    return _cluster.scheduler_address


@pytest.fixture
def on_cluster(_cluster):
    """`with on_cluster():` runs its body on two worker processes."""
    from distributed import Client

    return lambda: Client(_cluster)
