"""Time uploads to `biasvar serve` beside `pandas.read_csv`: python -m benchmarks.reading

Each file gets a new server on SQLite, and its first upload starts as soon as that is ready. An
upload is timed from the first byte sent to the answer, and so takes in reading, hashing and
storing. pandas reads the same file after each upload, and its median counts. From version 3.1 it
does so on several threads, so its time on one is shown too. Peak memory comes from Linux's /proc.
"""

import argparse
import http.client
import json
import os
import re
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import csv

from tests.servers import Command, wait_until

COLUMNS = 20
FORM = "multipart/form-data; boundary=------------------------d74496d66958873e"


def as_csv(frame, delimiter=",", quoting="none"):
    file = pa.BufferOutputStream()
    options = csv.WriteOptions(delimiter=delimiter, quoting_style=quoting, quoting_header=quoting)
    csv.write_csv(pa.Table.from_pandas(frame), file, options)
    return file.getvalue().to_pybytes()


def files(rows):
    """Each file's description and bytes, and what pandas has to be told about it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, COLUMNS))).add_prefix("x")
    yield "Numbers with 17 digits", as_csv(frame), {}
    frame = frame.round(4)
    yield "Numbers with 4 decimals", as_csv(frame), {}
    yield "Decimal commas", as_csv(frame, ";").replace(b".", b","), {"sep": ";", "decimal": ","}
    for name in frame.columns[:4]:
        frame[name] = rng.choice([f"level {i}" for i in range(50)], rows)
    for name in frame.columns[4:8]:
        frame[name] = rng.integers(0, 1000, rows)
    for name in frame.columns[8:12]:
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    frame["x12"] = pa.array(rng.integers(10_000, 20_000, rows, np.int32), pa.date32()).to_pandas()
    yield "Labels, dates and gaps", as_csv(frame), {}
    quoted = as_csv(frame, quoting="needed").replace(b",,", b",NA,")
    yield "The same with quotes and `NA`", quoted, {}


def as_form(data):
    boundary = FORM.partition("=")[2].encode()
    head = b'--%s\r\nContent-Disposition: form-data; name="file"; filename="x.csv"' % boundary
    return b"%s\r\n\r\n%s\r\n--%s--\r\n" % (head, data, boundary)


def timed(process, work):
    """The wall time of `work`, and the CPU time that `process` spends meanwhile."""
    wall, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    work()
    return time.perf_counter() - wall, sum(process.cpu_times()[:2]) - cpu


def megabytes(process, figure):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{figure}:\s*(\d+)", status)[1]) * 1024 / 1e6


def call(server, method, path, body=None, content_type="text/csv"):
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        connection.request(method, path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        answer = json.loads(response.read() or "null")
    if response.status >= 300:
        raise RuntimeError(f"{method} {path}: {answer}")
    return answer


def upload(server, body, content_type):
    """Time an upload, and delete its table so that the next one has to be stored too."""
    times = timed(server.process, lambda: call(server, "POST", "/v1/datasets", body, content_type))
    [dataset] = call(server, "GET", "/v1/datasets")["items"]
    call(server, "DELETE", f"/v1/datasets/{dataset['id']}")
    os.sync()
    return times


def measure(data, options):
    """The cells of a file's row, after its name."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "table.csv").write_bytes(data)
        form, read = as_form(data), partial(pd.read_csv, path, **options)
        os.sync()
        with closing(Command(folder, "serve", "--port=0")) as server:
            wait_until(lambda: call(server, "GET", "/readyz").get("workers"), "a worker")
            idle = megabytes(server.process, "VmRSS")
            ours, theirs = [], []
            for body, content_type in ((data, "text/csv"), (data, "text/csv"), (form, FORM)):
                ours.append(upload(server, body, content_type))
                theirs.append(timed(psutil.Process(), read))
            peak = megabytes(server.process, "VmHWM") - idle
        with pd.option_context("mode.max_threads", 1):
            serial, _ = timed(psutil.Process(), read)
    pandas_wall, pandas_cpu = np.median(theirs, axis=0)
    return [
        f"{len(data) / 1e6:.0f}",
        f"{pandas_wall:.2f} ({serial:.2f})",
        *(f"{wall:.2f} ({wall / pandas_wall:.1f}×)" for wall, _ in ours),
        " / ".join(f"{cpu / pandas_cpu:.1f}×" for _, cpu in ours),
        f"{peak:.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print(f"{rows:,} rows × {COLUMNS} columns, {rows * COLUMNS * 8 / 1e6:.0f} MB as doubles.")
    print(f"Ratios are to the time of pandas {pd.__version__}.\n")
    print(
        "| file | MB | pandas (on one thread), s | first upload, s | later, s | as a form, s"
        " | CPU time of the three | peak memory over idle, MB |"
    )
    print("|---" * 8 + "|")
    for name, data, options in files(rows):
        print("| " + " | ".join([name, *measure(data, options)]) + " |", flush=True)


if __name__ == "__main__":
    main()
