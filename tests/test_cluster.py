import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import dask
import pandas as pd
import psutil
import pytest
from dask.diagnostics import Profiler
from distributed import Client, LocalCluster
from hosts import need, wait_until
from reference import ESTIMATORS, METHODS
from threadpoolctl import threadpool_info, threadpool_limits

import daskgrn as grn
from daskgrn.estimators.bspline import BSpline
from daskgrn.execution import workers
from daskgrn.execution.clusters import chosen_scheduler
from daskgrn.execution.lazy import task
from daskgrn.execution.resources import active_client
from daskgrn.execution.running import compute

TRUTH = grn.simulate(genes=300, samples=100, counts=True)
LISTED = {"regulators": TRUTH.regulators}


@pytest.mark.parametrize(
    "options",
    [
        *({"estimator": name} for name in ESTIMATORS),
        *({"method": name, **listed} for name in METHODS for listed in ({}, LISTED)),
        {"bootstraps": 3, "citest": 4, "top": 100, "covariates": ["a", "b"] * 50},
    ],
    ids=lambda options: "-".join(v if isinstance(v, str) else k for k, v in options.items()),
)
def test_every_scheduler_gives_the_same_bits(on_cluster, monkeypatch, options):
    with dask.config.set(scheduler="synchronous"):
        expected = grn.infer(TRUTH.expression, **options)
    monkeypatch.setattr("daskgrn.execution.plan.LONGEST_SIDE", 48)
    for scheduler in (lambda: dask.config.set(num_workers=5), on_cluster):
        with scheduler():
            found = grn.infer(TRUTH.expression, **options)
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_lazy_arrays_stores_and_the_study_on_a_cluster(on_cluster, tmp_path):
    expected = grn.infer(TRUTH.expression, **LISTED)
    study = {"gold": TRUTH.network, "estimators": ["pearson", "spearman"]}
    areas = grn.study(TRUTH.expression, **study).auprc
    with on_cluster():
        mi = grn.mutual_information(TRUTH.expression, **LISTED)
        for array in (mi, mi.persist(), mi.compute()):
            pd.testing.assert_frame_equal(grn.top_edges(grn.clr(array)), expected.iloc[:, :3])
        stored = grn.infer(TRUTH.expression, store=tmp_path / "run.zarr", **LISTED)
        pd.testing.assert_frame_equal(stored, expected)
        assert grn.study(TRUTH.expression, **study).auprc.equals(areas)


def test_whole_jobs_as_tasks_do_not_deadlock(on_cluster):
    tables = [TRUTH.expression.iloc[:, start : start + 30] for start in range(5)]
    with on_cluster() as client:
        found = [future.result(timeout=120) for future in client.map(grn.infer, tables)]
    assert all(a.equals(b) for a, b in zip(found, map(grn.infer, tables), strict=True))


def test_dasks_profiler_sees_the_tasks():
    with Profiler() as profiler:
        grn.infer(TRUTH.expression)
    assert any("mi_of" in task.key[0] for task in profiler.results)


def test_blas_gets_its_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def job(genes):
        return grn.infer(TRUTH.expression.iloc[:, :genes], method="consensus")

    job(50)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with threadpool_limits(3, "blas"):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(job, [100, 300] * 3))
        assert threads() == {3}
        with Client(
            processes=False, protocol="tcp", worker_dashboard_address="127.0.0.1:0", **loopback
        ):
            job(100)
            assert threads() == {3}
        assert compute([task(threads)], "") == [{1}]


def test_a_worker_with_another_version_is_refused(on_cluster, monkeypatch):
    monkeypatch.setattr(workers, "__version__", "0.0.1")
    with on_cluster(), pytest.raises(grn.InputError, match=r"needs daskgrn 0\.0\.1.*tcp://"):
        grn.infer(TRUTH.expression)


def test_a_store_that_workers_cannot_see_is_refused(on_cluster):
    with on_cluster(), pytest.raises(grn.InputError, match="cannot see"):
        grn.infer(TRUTH.expression, store="memory://run.zarr")


@pytest.fixture
def empty_cluster(monkeypatch):
    monkeypatch.setattr(workers, "WATCH_SECONDS", 0.05)
    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    options = {"host": "127.0.0.1", "protocol": "tcp", "silence_logs": logging.CRITICAL, **loopback}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster


def test_an_adaptive_cluster_starts_from_no_workers(empty_cluster, daskgrn, tmp_path):
    TRUTH.expression.iloc[:, :40].to_csv(tmp_path / "x.csv", index=False)
    empty_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
    job = ["infer", "x.csv", "--store", "run.zarr", "-o", "edges.tsv"]
    daskgrn(*job, "--scheduler", empty_cluster.scheduler_address, timeout=120)
    grn.infer(tmp_path / "x.csv", output=tmp_path / "expected.tsv")
    assert (tmp_path / "edges.tsv").read_bytes() == (tmp_path / "expected.tsv").read_bytes()


def test_a_run_says_that_its_last_worker_is_gone_and_then_goes_on(empty_cluster, caplog):
    empty_cluster.scale(1)
    with Client(empty_cluster) as client, ThreadPoolExecutor(1) as pool:
        client.wait_for_workers(1)
        run = pool.submit(compute, [task(time.sleep, 0.1) for _ in range(20)], "Sleeping")
        wait_until(lambda: empty_cluster.scheduler.tasks)
        assert "no workers" not in caplog.text
        empty_cluster.scale(0)
        wait_until(lambda: "no workers" in caplog.text, 30)
        empty_cluster.scale(1)
        assert run.result(60) == [None] * 20


def test_a_run_ends_when_its_scheduler_does(empty_cluster):
    with Client(empty_cluster.scheduler_address, timeout=1), ThreadPoolExecutor(1) as pool:
        run = pool.submit(compute, [task(int)], "Waiting")
        wait_until(lambda: empty_cluster.scheduler.tasks)
        empty_cluster.close()
        with pytest.raises(grn.RunError, match="scheduler was lost"):
            run.result(60)


@pytest.mark.slow
@pytest.mark.servers
@pytest.mark.parametrize("job", ["infer", "study", "network", "converted"])
def test_a_late_worker_that_cannot_see_the_store_is_refused(
    empty_cluster, tmp_path, monkeypatch, job
):
    need("unshare", "mount")
    data, store = TRUTH.expression.iloc[:, :40], tmp_path / "run.zarr"
    monkeypatch.setattr("daskgrn.io.expression.store.SMALL_BYTES", 0)
    grn.infer(data, store=tmp_path / "mi.zarr")
    grn.convert(data, tmp_path / "x.zarr")
    jobs = {
        "infer": lambda: grn.infer(data, store=store),
        "study": lambda: grn.study(data, TRUTH.network, estimators=["pearson"], store=store),
        "network": lambda: grn.network(tmp_path / "mi.zarr"),
        "converted": lambda: grn.infer(tmp_path / "x.zarr"),
    }
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", empty_cluster.scheduler_address]
    worker += ["--host=127.0.0.1", "--no-nanny", "--dashboard-address=127.0.0.1:0"]
    with Client(empty_cluster), ThreadPoolExecutor(1) as pool:
        run = pool.submit(jobs[job])
        wait_until(lambda: empty_cluster.scheduler.tasks or run.done())
        with subprocess.Popen([*hidden, *worker]) as late:
            error = run.exception(120)
            late.kill()
    assert isinstance(error, grn.InputError) and "cannot see" in str(error)


@pytest.mark.slow
@pytest.mark.parametrize("deaths", [1, 99])
def test_workers_that_die(tmp_path, monkeypatch, deaths):
    client_process = os.getpid()

    @dataclass(frozen=True)
    class Fatal(BSpline):
        def prepare(self, values, names):
            toll = len(list(tmp_path.iterdir()))
            if os.getpid() != client_process and "G150" in names and toll < deaths:
                (tmp_path / str(toll)).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().prepare(values, names)

    monkeypatch.setattr("daskgrn.execution.plan.LONGEST_SIDE", 16)
    with chosen_scheduler(1, 2, None, None):
        if deaths > 1:
            with pytest.raises(grn.RunError, match=r"genes G\d+ to G\d+"):
                grn.infer(TRUTH.expression, estimator=Fatal())
            return
        edges = grn.infer(TRUTH.expression, estimator=Fatal())
    assert active_client() is None and len(list(tmp_path.iterdir())) == 1
    pd.testing.assert_frame_equal(edges, grn.infer(TRUTH.expression), check_exact=True)


@pytest.mark.parametrize("flags", [[], ["--workers", "2"]])
def test_nothing_listens_beyond_loopback(tmp_path, flags):
    TRUTH.expression.to_csv(tmp_path / "x.csv", index=False)
    command = [sys.executable, "-m", "daskgrn", "infer", "x.csv", "-o", "edges.tsv", *flags]
    addresses = set()
    with subprocess.Popen(command, cwd=tmp_path) as run:
        while run.poll() is None:
            try:
                ours = psutil.Process(run.pid)
                for process in (ours, *ours.children(recursive=True)):
                    sockets = process.net_connections()
                    addresses |= {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}
            except psutil.Error:
                pass
            time.sleep(0.02)
    assert run.returncode == 0
    assert addresses == ({"127.0.0.1"} if flags else set())


def test_an_estimator_that_never_pickles_alike(on_cluster):
    class Restless(BSpline):
        def __reduce__(self):
            return BSpline, (), {"stamp": os.urandom(8)}

    data = TRUTH.expression.iloc[:, :40]
    with on_cluster():
        edges = grn.infer(data, estimator=Restless())
    pd.testing.assert_frame_equal(edges, grn.infer(data))
