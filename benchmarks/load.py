"""Has 50 clients submit and read at once for a minute, and counts what goes wrong.

    python -m benchmarks.load

No client retries. An accepted experiment is lost if it is not stored as succeeded at the end, and
wrong if its variance is not the σ²(d + 1)/n of its own spec. The exit status is 1 on any fault.
"""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import numpy as np

from tests.servers import Command, PostgreSQL, Redis, wait_until

POINTS = [-1, -0.5, 0, 0.5, 1]
FAULTS = ("lost", "doubled", "wrong", "5xx", "4xx", "no answer")


class Visitor:
    """One client: it submits, waits, reads the results, and reads a listing."""

    def __init__(self, url, number):
        self.http = httpx.Client(base_url=url, timeout=120)
        self.number = number
        self.accepted, self.seconds, self.counts = [], [], Counter()

    def ask(self, method, path, **options):
        self.counts["requests"] += 1
        return self.http.request(method, path, **options).raise_for_status().json()

    def run_one(self, noise_sd):
        data = {"truth": "sin(pi*x)", "noise_sd": noise_sd, "x": POINTS, "x_test": POINTS}
        spec = {
            "tags": {"client": str(self.number)},
            "data": {"kind": "synthetic", **data},
            "estimator": {"name": "polynomial"},
            "grid": {"degree": [0, 1, 2, 3]},
        }
        started, wait = time.perf_counter(), {"Prefer": "wait=30"}
        experiment = self.ask("POST", "/v1/experiments", json=spec, headers=wait)
        self.accepted.append(experiment["id"])
        address = f"/v1/experiments/{experiment['id']}"
        while experiment["finished_at"] is None:
            if time.perf_counter() - started > 60:
                return
            time.sleep(0.05)
            experiment = self.ask("GET", address, headers=wait)
        rows = self.ask("GET", address + "/results")["rows"]
        self.seconds.append(time.perf_counter() - started)
        expected = [noise_sd**2 * (degree + 1) / len(POINTS) for degree in range(4)]
        self.counts["wrong"] += not all(map(math.isclose, (r["variance"] for r in rows), expected))
        listing = "experiments?" if len(self.accepted) % 2 else "results?sort=error&"
        self.ask("GET", f"/v1/{listing}tag=client:{self.number}&limit=5")

    def run_until(self, deadline):
        with self.http:
            while time.monotonic() < deadline:
                try:
                    self.run_one(noise_sd=1 + self.number + len(self.accepted) / 10_000)
                except httpx.HTTPStatusError as error:
                    self.counts[f"{error.response.status_code // 100}xx"] += 1
                except httpx.TransportError:
                    self.counts["no answer"] += 1


def stored_statuses(url):
    statuses, query = {}, {"limit": 1000, "cursor": ""}
    while query["cursor"] is not None:
        page = httpx.get(f"{url}/v1/experiments", params=query, timeout=60).json()
        statuses |= {experiment["id"]: experiment["status"] for experiment in page["items"]}
        query["cursor"] = page["next_cursor"]
    return statuses


def load(url, clients, seconds):
    wait_until(lambda: httpx.get(f"{url}/readyz").json().get("workers"), "a worker")
    visitors = [Visitor(url, number) for number in range(clients)]
    started = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda visitor: visitor.run_until(started + seconds), visitors))
    elapsed = time.monotonic() - started
    counts = sum((visitor.counts for visitor in visitors), Counter())
    accepted = [one for visitor in visitors for one in visitor.accepted]
    statuses = stored_statuses(url)
    counts["lost"] = sum(statuses.get(one) != "succeeded" for one in accepted)
    counts["doubled"] = len(statuses.keys() - set(accepted))
    median, p95 = np.percentile([s for visitor in visitors for s in visitor.seconds], [50, 95])
    return {
        "requests": counts["requests"],
        "experiments": len(accepted),
        "experiments a second": round(len(accepted) / elapsed),
        "POST to results, median (ms)": round(1000 * median),
        "POST to results, p95 (ms)": round(1000 * p95),
    } | {fault: counts[fault] for fault in FAULTS}


def measure(clients, seconds, *, at_scale):
    with ExitStack() as stack:
        folder, settings = stack.enter_context(tempfile.TemporaryDirectory()), {}

        def start(part):
            return stack.enter_context(closing(part))

        if at_scale:
            postgresql, redis = start(PostgreSQL(durable=True)), start(Redis())
            settings = {"database_url": postgresql.new_database(), "broker_url": redis.url}
            start(Command(folder, "migrate", **settings)).process.wait()
            start(Command(folder, "worker", **settings))
        return load(start(Command(folder, "serve", "--port=0", **settings)).url, clients, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    columns = [measure(options.clients, options.seconds, at_scale=s) for s in (False, True)]
    print(f"{options.clients} clients for {options.seconds:g} s, on the service's own machine.")
    print("\n| | SQLite | PostgreSQL and Redis |\n|---|---:|---:|")
    for label in columns[0]:
        print(f"| {label} | {columns[0][label]:,} | {columns[1][label]:,} |")
    return any(column[fault] for column in columns for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
