"""A run keeps to the cores, memory and open files that it has, and says how long it takes."""

import logging
import os
import resource
import subprocess
import sys
import threading
import time
from itertools import accumulate

import dask
import numpy as np
import pandas as pd
import psutil
import pytest

import daskgrn as grn
from daskgrn.execution import progress, resources
from daskgrn.execution.jobs import run_job
from daskgrn.execution.lazy import task
from daskgrn.execution.running import compute

V1 = {"cpu/job/cpu.cfs_quota_us": 250_000, "cpu/job/step/cpu.cfs_quota_us": -1}
V1 |= dict.fromkeys(["cpu/job/cpu.cfs_period_us", "cpu/job/step/cpu.cfs_period_us"], 100_000)
V1 |= {"memory/job/memory.limit_in_bytes": 5000, "self": "4:cpu,cpuacct:/job/step\n2:memory:/job/x"}
V2 = {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000", "self": "0::/job/step"}
V2 |= {"job/memory.max": 5000, "job/step/memory.max": "max"}


@pytest.mark.parametrize("files", [V1, V2], ids=["v1", "v2"])
def test_limits_on_a_parent_cgroup(tmp_path, monkeypatch, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_cgroup_limits", resources._cgroup_limits.__wrapped__)
    monkeypatch.setattr(resources, "CPU_COUNT", 64)
    assert (resources.cores(), resources.memory()) == (3, 5000)


def test_limits_of_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert (resources.cores(), resources.memory()) == (1, 300 << 20)


@pytest.mark.parametrize(("megabytes", "at_once"), [(1, 8), (200, 4), (400, 2), (5000, 1)])
def test_jobs_divide_the_memory_and_the_threads(monkeypatch, megabytes, at_once):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    together, running = threading.Barrier(at_once), []

    def job():
        running.append(1)
        together.wait(30)
        time.sleep(0.02)
        found = len(running), resources.cores(), resources.job_memory()
        running.pop()
        return found

    with dask.config.set(num_workers=8):
        found = compute([task(run_job, megabytes << 20, job) for _ in range(8)], "Jobs")
    assert max(found) == (at_once, 8 // at_once, (1000 << 20) // at_once)


def test_results_do_not_depend_on_the_memory(monkeypatch):
    truth = grn.simulate(genes=60, samples=60)

    def results():
        study = grn.study(truth.expression, truth.network, estimators=["pearson"])
        return grn.infer(truth.expression, bootstraps=3), study.iloc[:, :-2]

    expected = results()
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    with dask.config.set(num_workers=4):
        for found, table in zip(results(), expected, strict=True):
            pd.testing.assert_frame_equal(found, table, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        "infer x.zarr --estimator pearson --top 1000 --bootstraps 16",
        "study x.zarr gold.tsv --estimators ml --binnings width --bins 2,3,4,5,6,7 --methods clr",
    ],
    ids=["bootstraps", "study"],
)
def test_sixteen_threads_keep_within_a_small_grant(tmp_path, job):
    random = np.random.default_rng(0)
    grn.convert(pd.DataFrame(random.normal(size=(50, 5000))).add_prefix("g"), tmp_path / "x.zarr")
    gold = "g" + pd.DataFrame(random.integers(0, [800, 5000], (10_000, 2))).astype(str)
    gold.to_csv(tmp_path / "gold.tsv", sep="\t", header=False, index=False)
    command = [sys.executable, "-m", "daskgrn", *job.split(), "--threads", "16", "-o", "out.tsv"]
    peak, environment = 0, os.environ | {"SLURM_MEM_PER_NODE": "1000"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as run:
        while run.poll() is None:  # Its own peak, by getrusage, would include this process's.
            peak = max(peak, psutil.Process(run.pid).memory_info().rss)
            time.sleep(0.005)
    assert run.returncode == 0 and peak < 1000 << 20


def test_mrnet_keeps_no_file_open_for_a_band(monkeypatch):
    mi = grn.mutual_information(grn.simulate(genes=100, samples=40).expression).compute()
    expected = grn.mrnet(mi).values
    monkeypatch.setattr("daskgrn.methods.mrnet.fits_in_memory", lambda _: False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 40, limits[1]))
    try:
        with dask.config.set(num_workers=2):
            np.testing.assert_array_equal(grn.mrnet(mi.chunk(regulator=1)), expected)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    "start",
    [[9], [0, 0, 0, 3, 0, 0, 6], [2.5, 0, 0, 0, 0, 0, 0, 0, 4], []],
    ids=["compiling", "compiling twice", "in bursts", "at once"],
)
def test_no_estimate_is_thrown_off_by_a_slow_start(monkeypatch, caplog, start):
    times = list(accumulate([0, *start, *[0.1] * 400]))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now}))
    now, estimates = 0, []
    with caplog.at_level(logging.INFO), progress.progress("Work", len(times) - 1) as advance:
        for now in times[1:]:
            caplog.clear()
            advance()
            if "left" in caplog.text:
                minutes, seconds = map(int, caplog.text.split()[-2].split(":"))
                estimates.append((60 * minutes + seconds, times[-1] - now))
    assert estimates and all(abs(said - true) < 2 for said, true in estimates)
