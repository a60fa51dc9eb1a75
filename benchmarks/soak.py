"""Runs many experiments under random faults, and counts the lost, the doubled and the changed.

    python -m benchmarks.soak [--shape cluster|embedded] [--jobs 1000]

Faults come one after another while jobs keep arriving. After each repair, the soak times how long
the jobs that were accepted before it take to finish. The exit status is 1 unless all counts are 0.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
from sqlalchemy import func, select
from threadpoolctl import threadpool_limits

from biasvar.core.resources import FINAL
from biasvar.settings import Settings
from biasvar.store.counters import read_totals
from biasvar.store.tables import experiments
from tests.deployments import Cluster, Embedded
from tests.scripted import Script, install_plugin
from tests.servers import wait_until
from tests.working import SMALL_SPEC, undisturbed_rows

SECONDS_BETWEEN_JOBS = 0.4
LEASE_SECONDS = Settings().lease_seconds


def make_specs(count, script):
    """Exact, simulated and bootstrapped jobs, and slow ones of four shards to keep workers busy."""
    simulated = SMALL_SPEC | {"method": "simulate", "replications": 50}
    bootstrapped = {
        "data": {"kind": "dataset", "id": "sklearn:diabetes", "target": "progression"},
        "estimator": {"name": "ridge"},
        "grid": {"alpha": [0.1, 10.0]},
        "replications": 20,
    }
    kinds = [SMALL_SPEC, script.spec, simulated, script.spec, bootstrapped]
    return [kinds[job % 5] | {"name": f"job {job}", "seed": job} for job in range(count)]


def submit_all(service, specs, accepted):
    """Send each spec until it is accepted, as a careful client would: under one key."""

    def attempt(spec):
        with suppress(httpx.TransportError):
            headers = {"Idempotency-Key": spec["name"]}
            response = service.http.post("/v1/experiments", json=spec, headers=headers)
            return response.status_code != 503 and response.raise_for_status().json()["id"]

    for spec in specs:
        accepted.append(wait_until(lambda spec=spec: attempt(spec), "a submission"))
        time.sleep(SECONDS_BETWEEN_JOBS)


def wait_for(service, ids):
    with suppress(TimeoutError):  # counted as lost
        for experiment_id in ids:
            service.final(experiment_id)


def inflict_faults(service, accepted, is_over, chance):
    """The seconds from each repair to the end of the jobs accepted before it, by fault."""
    recoveries, finished = defaultdict(list), 0
    while True:
        for fault in chance.sample(service.FAULTS, len(service.FAULTS)):
            if is_over.wait(chance.uniform(0.5, 3)):
                return recoveries
            with getattr(service, fault)():
                is_freeze = fault == "frozen_worker"
                time.sleep(LEASE_SECONDS + 2 if is_freeze else chance.uniform(0, 3))
            repaired, waiting = time.monotonic(), accepted[finished:]
            wait_for(service, waiting)
            finished += len(waiting)
            recoveries[fault].append(time.monotonic() - repaired)
            print(f"{len(accepted):5} jobs  {fault}: {recoveries[fault][-1]:.1f} s", flush=True)
            service.wait_until_ready()


def audit(service, specs, accepted):
    succeeded = {
        experiment_id: spec
        for experiment_id, spec in zip(accepted, specs, strict=True)
        if service.experiment(experiment_id)["status"] == "succeeded"
    }
    with closing(service.database()) as database, database.read() as connection:
        names = Counter(connection.scalars(select(experiments.c.name)))
        final = connection.scalar(select(func.count()).where(experiments.c.status.in_(FINAL)))
        totals = read_totals(connection)
    print(f"shards taken back from dead or frozen processes: {totals.lost_shards}")
    return {
        "lost": len(specs) - len(succeeded),
        # Stored twice, or made final twice.
        "doubled": names.total() - len(names) + sum(totals.finished.values()) - final,
        "changed": sum(
            service.results(experiment_id)["rows"] != undisturbed_rows(spec)
            for experiment_id, spec in succeeded.items()
        ),
    }


def soak(folder, shape, jobs, seed):
    install_plugin(folder)
    sys.path.append(str(folder))
    script = Script(folder / "script", 4, trouble="dawdle")
    specs, accepted, is_over = make_specs(jobs, script), [], threading.Event()
    service = Cluster(folder, durable=True) if shape == "cluster" else Embedded(folder)
    with closing(service), ThreadPoolExecutor(1) as pool:
        service.wait_until_ready()
        faults = pool.submit(inflict_faults, service, accepted, is_over, random.Random(seed))
        try:
            submit_all(service, specs, accepted)
        finally:
            is_over.set()
        recoveries = faults.result()
        wait_for(service, accepted)
        script.open_gate()
        counts = audit(service, specs, accepted)
    for fault, seconds in sorted(recoveries.items()):
        print(f"{fault:20} {len(seconds):3} times, slowest recovery {max(seconds):.1f} s")
    print(f"{jobs} jobs: " + ", ".join(f"{count} {kind}" for kind, count in counts.items()))
    return any(counts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--shape", choices=["cluster", "embedded"], default="cluster")
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as temporary, threadpool_limits(1):
        sys.exit(int(soak(Path(temporary), **vars(parser.parse_args()))))
