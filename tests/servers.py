"""Throwaway Redis, PostgreSQL and biasvar processes, for tests and for the soak."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import redis

PATIENCE_SECONDS = 180


class MissingProgramError(Exception):
    pass


def wait_until(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """The first true value of `condition()`. The deadline only keeps a hang from lasting."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Redis:
    """A Redis that keeps nothing on disk, and can be killed and started again."""

    def __init__(self, password="redis-secret"):
        self._program = shutil.which("redis-server")
        if not self._program:
            raise MissingProgramError("redis-server is not installed")
        self._port, self._password = free_port(), password
        self.url = f"redis://:{password}@127.0.0.1:{self._port}/0"
        self.start()

    def start(self):
        options = {"bind": "127.0.0.1", "port": self._port, "save": ""}
        options |= {"requirepass": self._password, "dir": tempfile.gettempdir()}
        arguments = [text for key, value in options.items() for text in (f"--{key}", str(value))]
        self._process = subprocess.Popen([self._program, *arguments], stdout=subprocess.DEVNULL)
        wait_until(self._answers, "Redis")

    def flush(self):
        with redis.from_url(self.url) as client:
            client.flushall()

    def kill(self):
        self._process.kill()
        self._process.wait()

    close = kill

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as client:
            return client.ping()


class PostgreSQL:
    """A cluster in a temporary folder. PostgreSQL refuses root, so root runs it as nobody."""

    def __init__(self, *, durable=False):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        if not initdb:
            raise MissingProgramError("PostgreSQL's initdb is not installed")
        self.programs = Path(initdb).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="biasvar-postgresql-"))
        self._as = {"cwd": self._folder, "user": "nobody" if os.geteuid() == 0 else None}
        if self._as["user"]:
            shutil.chown(self._folder, "nobody")
        self._port, self._durable, self._databases = free_port(), durable, 0
        options = ["--no-sync", "--auth=trust", "--username=biasvar", "--encoding=UTF8"]
        subprocess.run(
            [self.programs / "initdb", *options, "--locale=C", "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as,
        )
        self.start()

    def start(self):
        options = {"listen_addresses": "127.0.0.1", "port": self._port}
        options |= {"unix_socket_directories": "", "fsync": self._durable}
        self._process = subprocess.Popen(
            [self.programs / "postgres", "-Ddata", *(f"--{k}={v}" for k, v in options.items())],
            stderr=subprocess.DEVNULL,
            **self._as,
        )
        wait_until(self._answers, "PostgreSQL")

    def crash(self):
        """Stop without a checkpoint, so that the next start recovers from the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, name):
        return f"postgresql://biasvar:database-secret@127.0.0.1:{self._port}/{name}"

    def new_database(self):
        """The URL of a new database with no tables."""
        self._databases += 1
        name = f"biasvar_{self._databases}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True


def environment_with(settings):
    """This process's environment, with `settings` for its only BIASVAR_ variables."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("BIASVAR_")}
    return others | {f"BIASVAR_{name.upper()}": str(value) for name, value in settings.items()}


class Command:
    """A running `biasvar` command, whose output is appended to a file in `folder`."""

    def __init__(self, folder, *arguments, python_path=(), **settings):
        self._arguments = [sys.executable, "-m", "biasvar", *map(str, arguments)]
        self._environment = environment_with({"data_dir": folder} | settings)
        folders = filter(None, (*python_path, os.environ.get("PYTHONPATH")))
        self._environment["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        descriptor, name = tempfile.mkstemp(".log", f"{arguments[0]}-", folder)
        os.close(descriptor)
        self._log = Path(name)
        self.start()

    def start(self):
        self._started_at = self._log.stat().st_size
        with self._log.open("ab") as log:
            self.process = psutil.Popen(
                self._arguments,
                env=self._environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def events(self, message=None):
        """The lines of JSON that it has logged, in all its runs."""
        whole = re.findall(r'^\{"time".*\}$', self.output, re.MULTILINE)
        return [event for event in map(json.loads, whole) if message in (None, event["message"])]

    @property
    def url(self):
        """The address of a `serve`, once it is listening."""
        return self.wait_for_output(r"serving on (\S+)")[1]

    def wait_for_output(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            output = self._log.read_bytes()[self._started_at :].decode(errors="replace")
            match = re.search(pattern, output)
            if has_ended and not match:
                raise RuntimeError(f"it ended without saying {pattern!r}:\n{output}")
            return match

        return wait_until(found, pattern)

    def pool(self):
        """The processes that compute."""
        found = []
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                if "spawn_main" in " ".join(child.cmdline()):
                    found.append(child)
        return found

    def signal_all(self, number):
        """Signal the command and every process under it, as a terminal or a power cut would."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        """Kill the main process alone."""
        self.process.kill()
        self.process.wait()

    def close(self):
        if self.process.poll() is None:
            self.signal_all(signal.SIGCONT)
            self.process.terminate()
            with suppress(psutil.TimeoutExpired):
                self.process.wait(20)
        self.signal_all(signal.SIGKILL)
        self.process.wait()
