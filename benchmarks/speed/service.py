"""Times the service: latency, throughput, the queue's cost, launching, and the database's load."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import psycopg

import biasvar
from benchmarks.speed.cases import families
from benchmarks.speed.data import frames
from benchmarks.speed.report import duration, marked, print_row, start_table
from benchmarks.speed.server import Caller, running_service

_SMALL = {
    "data": {
        "kind": "synthetic",
        "truth": "sin(pi*x)",
        "noise_sd": 0.3,
        "n_train": 15,
        "design": "fixed",
    },
    "estimator": {"name": "polynomial"},
    "grid": {"degree": list(range(10))},
}
_LONG_JOB_SECONDS = 30
_CLIENTS = 8


def _ridge_job(caller, size, seconds, workers):
    """The ridge grid, with as many replications as take one core about `seconds`."""
    case = families(size)["ridge"]
    trial = case.spec(*map(caller.upload, frames(case.data)), 2_500_000 // case.data.rows)
    caller.warm_up(trial | {"replications": 2}, workers)
    spent = caller.run(trial)[1]["provenance"]["compute_seconds"]
    return trial | {"replications": round(trial["replications"] * seconds / spent)}


def _print_time(label, seconds, target):
    print_row(label, f"under {duration(target)}", marked(duration(seconds), seconds < target))


def _small_experiments(service):
    def run_many(count):
        with closing(Caller(service.url)) as caller:
            return [caller.run(_SMALL | {"seed": seed})[0] for seed in range(count)]

    with ThreadPoolExecutor(_CLIENTS) as pool:
        list(pool.map(run_many, [5] * _CLIENTS))
        _print_time("A small exact experiment, median", statistics.median(run_many(200)), 0.03)
        started = time.perf_counter()
        count = sum(map(len, pool.map(run_many, [100] * _CLIENTS)))
    rate = count / (time.perf_counter() - started)
    label = f"Small experiments a second, from {_CLIENTS} clients"
    print_row(label, "50 or more", marked(f"{rate:.0f}", rate >= 50))


def _small_beside_large(caller, spec):
    large, waits = caller.submit(spec), []
    for _ in range(6):
        time.sleep(0.37)
        waits.append(caller.run(_SMALL)[0])
    if caller.call("POST", f"/v1/experiments/{large['id']}/cancel")["status"] == "succeeded":
        raise RuntimeError("the large job ended before the small ones")
    _print_time("The same while a large job has every worker, worst of 6", max(waits), 2)


def _launch():
    started = time.perf_counter()
    with running_service(2) as service:
        service.caller.run(_SMALL)
        return time.perf_counter() - started


def _command_seconds(*arguments, **options):
    started, command = time.perf_counter(), [sys.executable, "-m", "biasvar", *arguments]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - started


def _read_only_package():
    """Runs twice from a copy of the package in which nothing can be cached."""
    with tempfile.TemporaryDirectory() as name:
        folder, package = Path(name), Path(name, "installed", "biasvar")
        source = Path(biasvar.__file__).parent
        shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
        # A file in the way of each cache folder stops root too, which permissions would not.
        for init in list(package.rglob("__init__.py")):
            init.with_name("__pycache__").touch()
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
        environment |= {"PYTHONPATH": str(package.parent), "HOME": name, "XDG_CACHE_HOME": name}
        frames(families("small")["ridge"].data)[0].to_parquet(folder / "rows.parquet")
        arguments = "run", folder / "rows.parquet", "--target=y", "--estimator=ridge"
        times, caches = [], []
        for _ in range(2):
            times.append(duration(_command_seconds(*arguments, env=environment)))
            caches.append({path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")})
    is_cached = bool(caches[0]) and caches[0] == caches[1]
    label = "`biasvar run` from a read-only package, first run and second"
    print_row(label, "compiles once", marked(", ".join(times), is_cached))


def service_targets():
    start_table("The service, on SQLite", "", "target", "measured")
    with running_service(2) as service:
        _small_experiments(service)
        job = _ridge_job(service.caller, "medium", _LONG_JOB_SECONDS, 2)
        with_two = service.caller.run(job)[0]
        _small_beside_large(service.caller, job)
    with running_service(1) as service:
        _ridge_job(service.caller, "medium", _LONG_JOB_SECONDS, 1)
        with_one, results = service.caller.run(job)
    computing = results["provenance"]["compute_seconds"]
    overhead, ratio = 1 - computing / with_one, with_one / with_two
    label = f"Queue, database, plan and merge, in a job of {duration(computing)} of compute"
    print_row(label, "under 5%", marked(f"{overhead:.1%}", overhead < 0.05))
    print_row("Two workers against one", "1.8× or more", marked(f"{ratio:.2f}×", ratio >= 1.8))
    _print_time("Launch to first result, median", statistics.median(_launch() for _ in range(3)), 3)
    helps = [_command_seconds("--help") for _ in range(5)]
    _print_time("`biasvar --help`, median", statistics.median(helps), 0.3)
    _read_only_package()


def _database_totals(connection):
    """Shards committed, PostgreSQL's seconds of CPU, and bytes of write-ahead log."""
    pid, logged, shards = connection.execute(
        "SELECT pg_backend_pid(), pg_current_wal_lsn() - '0/0',"
        " (SELECT sum(total) FROM counters WHERE name LIKE 'shards_within%')"
    ).fetchone()
    server = psutil.Process(pid).parent()
    cpu = sum(sum(process.cpu_times()[:4]) for process in [server, *server.children()])
    return shards, cpu, float(logged)


def database_load():
    start_table(
        "What a worker costs PostgreSQL",
        *("ridge grid on", "shards", "compute a shard", "not computing", "PostgreSQL CPU a shard"),
        *("log a shard", "workers a PostgreSQL core", "workers at 200 MB/s of log"),
        "workers on one experiment, at least",
    )
    with (
        running_service(1, on_postgresql=True) as service,
        psycopg.connect(service.database_url, autocommit=True) as connection,
    ):
        for size in ("small", "large"):
            job = _ridge_job(service.caller, size, 10, 1)
            before = _database_totals(connection)
            seconds, results = service.caller.run(job)
            after = _database_totals(connection)
            shards, cpu, logged = (end - start for end, start in zip(after, before, strict=True))
            computing = results["provenance"]["compute_seconds"]
            print_row(
                *(families(size)["ridge"].data, f"{shards:.0f}", duration(computing / shards)),
                *(f"{1 - computing / seconds:.1%}", duration(cpu / shards)),
                f"{logged / shards / 1e6:.2f} MB",
                *(f"{computing / cpu:,.0f}", f"{200e6 * computing / logged:,.0f}"),
                f"{computing / (seconds - computing):,.0f}",
            )
