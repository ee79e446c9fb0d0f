"""The same numbers from any workers, in flat memory, and a clean stop."""

import multiprocessing
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.study import runner
from shrinkreg.study.workers import Threads


def mixed(**changes):
    mine = sr.Estimator("mine", lambda lam, k: lam / (lam + 2 * k))
    settings = {
        "n": [300, 400],
        "rho": [0.8, 0.99],
        "beta": "random",
        "errors": "t(df=5)",
        "estimators": ["none", "adaptive", (mine, {"k": lambda c: c.sigma2})],
        "measures": {"first": lambda coef, truth: coef[:, 0]},
        "reps": 600,
        "draws": 2,
    }
    return sr.Study(**settings | changes)


@pytest.fixture(scope="module")
def expected():
    return sr.simulate(mixed(), workers=1).table


def assert_identical(table, expected):
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_workers_and_the_order_of_cells_change_no_bit(expected):
    assert_identical(sr.simulate(mixed(), workers=5).table, expected)
    table = sr.simulate(mixed(n=[400, 20, 300], rho=[0.99, 0.8])).table.query("n > 20")
    assert_identical(table.sort_values(["n", "rho"], kind="stable", ignore_index=True), expected)
    assert not np.isin(sr.simulate(mixed(seed=1, n=300)).table.mse, expected.mse).any()


def test_other_estimators_do_not_change_the_samples():
    alone = sr.Study(beta="top", estimators="kl(k=hkb)", reps=300)
    crowd = alone.replace(estimators=["none(base=huber)", "ridge(k=loo)", "kl(k=hkb)"])
    assert sr.simulate(crowd).table.mse[2] == pytest.approx(sr.simulate(alone).table.mse[0], 1e-12)


def test_a_process_pool_takes_lambdas_and_is_left_open(expected):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_identical(sr.simulate(mixed(), executor=pool).table, expected)
        lock = threading.Lock()
        with pytest.raises(sr.SpecificationError, match="cannot be sent"):
            sr.simulate(mixed(measures={"m": lambda coef, truth: lock}), executor=pool)
        with pytest.raises(sr.EstimationError, match="worker process died"):
            sr.simulate(mixed(measures={"m": lambda coef, truth: os._exit(1)}), executor=pool)


SCRIPT = """
import functools, os, pathlib, threading, shrinkreg as sr
from shrinkreg.study import runner
import mine

runner.SECONDS_FOR_PROCESSES = 0
here, lock = os.getpid(), threading.Lock()
mine.K = 2  # the workers must see the module as it is here, and not as its file has it
pathlib.Path(mine.__file__).write_text("raise SystemExit")

@functools.cache
def half():
    return 0.5

def imports_for_itself(problem):
    import mine
    return mine.K

own = sr.Estimator("own", lambda lam, k: lam / (lam + half() * k))
for rule in (mine.rule, lambda c: mine.K, imports_for_itself, lambda c: 1 + lock.locked()):
    study = sr.Study(
        estimators=[(own, {"k": rule})],
        measures={"away": lambda coef, truth: 0 * coef[:, 0] + (os.getpid() != here)},
        reps=50,
        draws=4,
    )
    alone, both = (sr.simulate(study, workers=count).table for count in (1, 2))
    print(alone.mse.equals(both.mse), alone.away.any(), both.away.any())

@sr.bases.register
class Counted(sr.bases.Poisson):
    name = "counted"

study = study.replace(base="counted", estimators="ridge(k=1, base=counted)")
alone, both = (sr.simulate(study, workers=count).table for count in (1, 2))
print(alone.mse.equals(both.mse), alone.away.any(), both.away.any())
"""


def test_a_long_study_runs_in_processes_if_it_can_from_a_script_with_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "mine.py").write_text("K = 1\ndef rule(problem): return K * problem.sigma2")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    away = [True, True, False, False, True]
    assert (done.stdout.splitlines(), done.stderr) == ([f"True False {a}" for a in away], "")


@pytest.mark.parametrize(
    ("seconds", "draws", "long"),
    [([0.001], 50, False), ([1, 0.001], 50, False), ([1, 1], 50, True), ([], 1, False)],
)
def test_a_study_is_long_if_two_timed_trials_both_say_so(monkeypatch, seconds, draws, long):
    timings, trial, chosen = iter(seconds), runner._Run._seconds_for, []

    def timed(*work):
        trial(*work)
        return next(timings)

    def choose(count, jobs, long):
        chosen.append(long)
        return Threads(count)

    monkeypatch.setattr(runner._Run, "_seconds_for", timed)
    monkeypatch.setattr(runner, "on_this_machine", choose)
    sr.simulate(sr.Study(beta="top", estimators="none", reps=2, draws=draws), workers=2)
    assert (chosen, list(timings)) == ([long], [])


def test_a_dask_cluster_survives_the_loss_of_a_worker(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    here = os.getpid()

    def first(coef, truth):
        if os.getpid() != here:
            os._exit(7)  # the second worker's process dies with tasks in hand
        return coef[:, 0]

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            scheduler_kwargs=quiet,
            silence_logs=60,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--nthreads=1"]
        command += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        doomed = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            client.wait_for_workers(2, timeout=120)
            table = sr.simulate(mixed(measures={"first": first}), executor=client).table
        finally:
            doomed.kill()
    assert doomed.wait() == 7
    assert_identical(table, expected)


def test_memory_does_not_grow_with_replications():
    study = sr.Study(beta="top", estimators=["none", "kl(k=hkb)"])
    sr.simulate(study)  # a process's first study reserves a large block, once

    def peak(batches):
        tracemalloc.start()
        sr.simulate(study.replace(reps=batches * study.jobs[0].batch_size), workers=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < 1.2 * peak(2)


def test_progress_runs_from_nothing_to_the_total():
    seen = []
    sr.simulate(mixed(n=300), progress=lambda done, total: seen.append((done, total)))
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == ((0, 2400), (2400, 2400))


def test_an_interrupt_leaves_no_work_behind():
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):  # waits for what is left
        sr.simulate(mixed(reps=10**9), executor=pool, progress=interrupt)


@pytest.mark.parametrize("options", [{"workers": 0}, {"executor": 2}, {"progress": "yes"}])
def test_bad_options_are_refused(options):
    with pytest.raises(sr.SpecificationError, match=next(iter(options))):
        sr.simulate(mixed(), **options)
