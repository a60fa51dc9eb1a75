"""A real service in a temporary folder, and a caller that times it."""

import http.client
import json
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.servers import Command, PostgreSQL, Redis, wait_until

# A fast machine needs more than the usual limit before the expert takes a second.
_SETTINGS = {"max_replications": 10**7}


class Caller:
    """One kept-alive connection. `http.client` takes less of the cores than httpx would."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def close(self):
        self._connection.close()

    def call(self, method, path, body=None, wait=0):
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json", "Prefer": f"wait={wait}"}
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer}")
        return answer

    def upload(self, frame):
        return self.call("POST", "/v1/datasets", frame.to_parquet(index=False))["id"]

    def submit(self, spec, wait=0):
        return self.call("POST", "/v1/experiments", spec, wait)

    def results(self, experiment):
        path = f"/v1/experiments/{experiment['id']}"
        while not experiment["finished_at"]:
            experiment = self.call("GET", path, wait=60)
        if experiment["status"] != "succeeded":
            raise RuntimeError(f"the experiment failed: {experiment['failure']}")
        return self.call("GET", f"{path}/results")

    def run(self, spec):
        """The seconds from POST to results, and the results."""
        started = time.perf_counter()
        results = self.results(self.submit(spec, wait=60))
        return time.perf_counter() - started, results

    def warm_up(self, spec, workers):
        """Run enough copies at once that every worker loads the kernels that `spec` needs."""
        for experiment in [self.submit(spec) for _ in range(2 * workers)]:
            self.results(experiment)


@dataclass(frozen=True)
class Service:
    url: str
    caller: Caller
    worker: Command
    """The command whose processes compute."""
    database_url: str | None


@contextmanager
def running_service(workers, *, on_postgresql=False):
    """`biasvar serve` on SQLite, or else with a `biasvar worker` on PostgreSQL and Redis."""
    with ExitStack() as stack:
        folder, settings = stack.enter_context(tempfile.TemporaryDirectory()), dict(_SETTINGS)

        def keep(part):
            return stack.enter_context(closing(part))

        if on_postgresql:
            settings["database_url"] = keep(PostgreSQL(durable=True)).new_database()
            settings["broker_url"] = keep(Redis()).url
            Command(folder, "migrate", **settings).process.wait()
            worker = keep(Command(folder, "worker", "--concurrency", workers, **settings))
            api = keep(Command(folder, "serve", "--port", 0, **settings))
        else:
            api = worker = keep(
                Command(folder, "serve", "--port=0", "--workers", workers, **settings)
            )
        caller = keep(Caller(api.url))
        if on_postgresql:
            wait_until(lambda: caller.call("GET", "/readyz").get("workers"), "a worker")
        yield Service(api.url, caller, worker, settings.get("database_url"))
