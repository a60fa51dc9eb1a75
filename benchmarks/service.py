"""Times the service: launch, latency, throughput, the queue's overhead and a second worker.

    python -m benchmarks.service [--shape embedded|cluster]

Wall times need a quiet machine. The CPU times beside them hold on a busy one too.
"""

import argparse
import http.client
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit

import psutil

from tests.servers import Command, PostgreSQL, Redis
from tests.working import SMALL_SPEC

LARGE_SPEC = {
    "data": {"kind": "synthetic", "truth": "sin(x1) + x2*x3", "noise_sd": 1, "n_train": 5000},
    "estimator": {"name": "ridge", "params": {"degree": 4}},
    "method": "simulate",
    "replications": 200,
}


class Caller:
    """One kept-alive connection. `http.client` takes less of the two cores than httpx would."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def call(self, method, path, document=None, wait=0):
        headers = {"Content-Type": "application/json", "Prefer": f"wait={wait}"}
        self._connection.request(method, path, document and json.dumps(document), headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        assert response.status < 300, answer
        return answer

    def run(self, spec):
        """The seconds from POST to results, and the results."""
        started = time.perf_counter()
        experiment = self.call("POST", "/v1/experiments", spec, wait=60)
        path = f"/v1/experiments/{experiment['id']}"
        while not experiment["finished_at"]:
            experiment = self.call("GET", path, wait=60)
        results = self.call("GET", f"{path}/results")
        assert experiment["status"] == "succeeded", experiment["failure"]
        return time.perf_counter() - started, results


@contextmanager
def service(shape, processes):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def keep(server):
            return stack.enter_context(closing(server))

        if shape == "embedded":
            yield keep(Command(folder, "serve", "--port", 0, "--workers", processes)).url
            return
        urls = {
            "database_url": keep(PostgreSQL(durable=True)).new_database(),
            "broker_url": keep(Redis()).url,
        }
        Command(folder, "migrate", **urls).process.wait()
        for _ in range(processes):
            keep(Command(folder, "worker", "--concurrency", 1, **urls))
        yield keep(Command(folder, "serve", "--port", 0, **urls)).url


def cpu_seconds(name=""):
    """Spent so far by the live processes under this one whose name starts with `name`."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2]) if process.name().startswith(name) else 0
    return total


def small_experiments(url):
    def run_many(count):
        caller = Caller(url)
        return [caller.run(SMALL_SPEC | {"seed": seed})[0] for seed in range(count)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run_many, [5] * 8))
        cpu = cpu_seconds()
        median = statistics.median(run_many(200))
        cpu = (cpu_seconds() - cpu) / 200
        print(f"POST to results: {1e3 * median:.1f} ms at the median, {1e3 * cpu:.1f} ms of CPU")
        started = time.perf_counter()
        list(pool.map(run_many, [125] * 8))
    print(f"8 clients: {1000 / (time.perf_counter() - started):.0f} experiments a second")
    cpu = cpu_seconds()
    time.sleep(10)
    print(f"idle: {(cpu_seconds() - cpu) / 10:.1%} of a core")


def small_beside_large(url):
    caller, waits = Caller(url), []
    large = caller.call("POST", "/v1/experiments", LARGE_SPEC | {"replications": 100_000})
    for _ in range(10):
        time.sleep(0.37)
        waits.append(caller.run(SMALL_SPEC)[0])
    assert caller.call("POST", f"/v1/experiments/{large['id']}/cancel")["status"] != "succeeded"
    print(f"beside a large job: {statistics.median(waits):.2f} s, and {max(waits):.2f} s at worst")


def sized_to(url, seconds):
    """`LARGE_SPEC` with as many replications as take one core about `seconds`."""
    runs = (Caller(url).run(LARGE_SPEC)[1] for _ in range(3))  # the first ones load kernels
    spent = min(results["provenance"]["compute_seconds"] for results in runs)
    return LARGE_SPEC | {"replications": round(LARGE_SPEC["replications"] * seconds / spent)}


def with_one_worker(shape, spec):
    with service(shape, 1) as url:
        Caller(url).run(LARGE_SPEC)
        before = cpu_seconds(), cpu_seconds("postgres")
        seconds, results = Caller(url).run(spec)
        cpu, database_cpu = cpu_seconds() - before[0], cpu_seconds("postgres") - before[1]
    overhead = 1 - results["provenance"]["compute_seconds"] / seconds
    print(f"one worker: {seconds:.1f} s, of which {overhead:.1%} is not computing")
    if shape == "cluster":
        print(f"PostgreSQL: {database_cpu / (cpu - database_cpu):.1%} of the worker's CPU time")
    return seconds


def main(shape):
    started = time.perf_counter()
    with service(shape, 2) as url:
        Caller(url).run(SMALL_SPEC)
        if shape == "embedded":
            launch = time.perf_counter() - started
            print(f"launch to first result: {launch:.2f} s, {cpu_seconds():.2f} s of CPU")
        small_experiments(url)
        large = sized_to(url, 30)
        small_beside_large(url)
        with_two = Caller(url).run(large)[0]
    with_one = with_one_worker(shape, large)
    print(f"two workers: {with_two:.1f} s, {with_one / with_two:.2f}× as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--shape", choices=["embedded", "cluster"], default="embedded")
    main(parser.parse_args().shape)
