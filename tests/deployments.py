"""The service as real processes, in its two shapes, and the faults that it must survive.

A fault is a context manager: the damage lasts for the block, and is repaired as an operator or an
init system would, by starting again what has died.
"""

import random
import resource
import signal
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from biasvar.core.resources import FINAL
from biasvar.settings import Settings
from biasvar.store.database import Database
from biasvar.store.tables import metadata
from tests.scripted import install_plugin
from tests.servers import Command, PostgreSQL, Redis, free_port, wait_until


class Deployment:
    def __init__(self, folder, settings):
        install_plugin(folder)
        self._folder, self.settings, self._port = folder, settings, free_port()
        self._cleanup = ExitStack()
        self.random = random.Random(0)
        self.commands = []
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self._port}", timeout=120, trust_env=False
        )
        self._cleanup.callback(self.http.close)

    def close(self):
        self._cleanup.close()

    def database(self):
        place = {key: self.settings.get(key) for key in ("database_url", "data_dir")}
        return Database(Settings(**{key: value for key, value in place.items() if value}))

    def submit(self, spec):
        return self.http.post("/v1/experiments", json=spec).raise_for_status().json()["id"]

    def experiment(self, experiment_id):
        """The experiment, as soon as the service can tell."""
        return wait_until(lambda: self._get(f"/v1/experiments/{experiment_id}"), "an answer")

    def final(self, experiment_id):
        def if_final():
            experiment = self.experiment(experiment_id)
            return experiment["status"] in FINAL and experiment

        return wait_until(if_final, f"the end of {experiment_id}")

    def results(self, experiment_id):
        return wait_until(lambda: self._get(f"/v1/experiments/{experiment_id}/results"), "results")

    def events(self, message=None):
        return [event for command in self.commands for event in command.events(message)]

    def wait_until_ready(self):
        wait_until(lambda: (self._get("/readyz") or {}).get("workers"), "a ready service")

    @contextmanager
    def killed_pool_process(self):
        for process in self.random.choice(self.workers).pool()[:1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        yield

    @contextmanager
    def killed_api(self):
        self.api.kill()
        yield
        self.api.start()

    @contextmanager
    def killed_everything(self):
        for command in self.commands:
            command.signal_all(signal.SIGKILL)
            command.process.wait()
        yield
        for command in self.commands:
            command.start()

    @contextmanager
    def frozen_worker(self):
        worker = self.random.choice(self.workers)
        worker.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            worker.signal_all(signal.SIGCONT)

    def _start(self, *arguments):
        path = (self._folder, Path(__file__).parents[1])
        command = Command(self._folder, *arguments, python_path=path, **self.settings)
        self.commands.append(self._cleanup.enter_context(closing(command)))
        return command

    def _get(self, path):
        with suppress(httpx.TransportError):
            response = self.http.get(path)
            if response.status_code != 503:
                return response.raise_for_status().json()
        return None


class Embedded(Deployment):
    """`biasvar serve` alone, with two pool processes."""

    FAULTS = (
        "killed_pool_process",
        "killed_api",
        "killed_everything",
        "frozen_worker",
        "full_disk",
    )

    def __init__(self, folder, **settings):
        super().__init__(folder, settings | {"data_dir": folder})
        self.api = self._start("serve", "--port", self._port, "--workers", 2)
        self.workers = [self.api]

    @contextmanager
    def full_disk(self):
        """A limit of 0 on the size of files stands in for the disk, and fails every write."""
        self._limit_files(0)
        try:
            yield
        finally:
            self._limit_files(resource.RLIM_INFINITY)

    def _limit_files(self, size):
        self.api.process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        for child in self.api.process.children():
            with suppress(psutil.NoSuchProcess):
                child.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


class Cluster(Deployment):
    """The API and two workers of one process each, on Redis and PostgreSQL."""

    FAULTS = (
        *Embedded.FAULTS,
        "killed_worker",
        "killed_redis",
        "flushed_redis",
        "crashed_postgresql",
    )

    def __init__(self, folder, *, durable=False, **settings):
        with ExitStack() as servers:
            self.redis = servers.enter_context(closing(Redis()))
            self.postgresql = servers.enter_context(closing(PostgreSQL(durable=durable)))
            urls = {"broker_url": self.redis.url, "database_url": self.postgresql.new_database()}
            super().__init__(folder, settings | urls)
            self._cleanup.push(servers.pop_all())
        Command(folder, "migrate", **urls).process.wait()
        self.api = self._start("serve", "--port", self._port)
        self.workers = [self._start("worker", "--concurrency", 1) for _ in range(2)]

    @contextmanager
    def killed_worker(self):
        worker = self.random.choice(self.workers)
        worker.kill()
        yield
        worker.start()

    @contextmanager
    def killed_everything(self):
        with super().killed_everything(), self.killed_redis(), self.crashed_postgresql():
            yield

    @contextmanager
    def killed_redis(self):
        self.redis.kill()
        yield
        self.redis.start()

    @contextmanager
    def flushed_redis(self):
        self.redis.flush()
        yield

    @contextmanager
    def crashed_postgresql(self):
        self.postgresql.crash()
        yield
        self.postgresql.start()

    @contextmanager
    def full_disk(self):
        """Triggers stand in for the disk: every write gets PostgreSQL's own `disk_full` error."""
        with psycopg.connect(self.settings["database_url"], autocommit=True) as connection:
            connection.execute(
                "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql"
                " AS 'BEGIN RAISE disk_full; END'"
            )
            for table in metadata.tables:
                connection.execute(
                    f"CREATE TRIGGER refuse BEFORE INSERT OR UPDATE OR DELETE ON {table}"
                    " EXECUTE FUNCTION refuse()"
                )
            try:
                yield
            finally:
                for table in metadata.tables:
                    connection.execute(f"DROP TRIGGER refuse ON {table}")
