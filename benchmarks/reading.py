"""Time reading a large table beside `pandas.read_csv`: python benchmarks/reading.py [--rows N]."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from biasvar.core.reading import read_table

COLUMNS = 20


def as_csv(frame: pd.DataFrame, delimiter: str = ",", quoting: str = "none") -> bytes:
    file = BytesIO()
    options = csv.WriteOptions(delimiter=delimiter, quoting_style=quoting, quoting_header=quoting)
    csv.write_csv(pa.Table.from_pandas(frame), file, options)
    return file.getvalue()


def files(rows: int) -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    """Each file's description and bytes, and what pandas has to be told about it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, COLUMNS))).add_prefix("x")
    yield "numbers, 17 digits", as_csv(frame), {}
    frame = frame.round(4)
    yield "numbers, 4 decimals", as_csv(frame), {}
    yield "decimal commas", as_csv(frame, ";").replace(b".", b","), {"sep": ";", "decimal": ","}
    for name in frame.columns[:4]:
        frame[name] = rng.choice([f"level {i}" for i in range(50)], rows)
    for name in frame.columns[4:8]:
        frame[name] = rng.integers(0, 1000, rows)
    for name in frame.columns[8:12]:
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    frame["x12"] = pa.array(rng.integers(10_000, 20_000, rows, np.int32), pa.date32()).to_pandas()
    yield "labels, dates and gaps", as_csv(frame), {}
    quoted = as_csv(frame, quoting="needed").replace(b",,", b",NA,")
    yield "the same with quotes and NA", quoted, {}


def best_seconds(read: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The least wall time, and the least CPU time."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        read()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def read_and_hash(data: bytes) -> str:
    return read_table(data).digest


def read_with_pandas(data: bytes, options: dict[str, Any]) -> pd.DataFrame:
    return pd.read_csv(BytesIO(data), **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{arguments.rows:,} rows × {COLUMNS} columns, pandas {pd.__version__}\n")
    print("| file | MB | read and hash, s | pandas, s | ratio | ratio of CPU time |")
    print("|---|---|---|---|---|---|")
    for name, data, options in files(arguments.rows):
        ours = best_seconds(partial(read_and_hash, data), arguments.repeats)
        theirs = best_seconds(partial(read_with_pandas, data, options), arguments.repeats)
        print(
            f"| {name} | {len(data) / 1e6:.0f} | {ours[0]:.2f} | {theirs[0]:.2f}"
            f" | {ours[0] / theirs[0]:.1f} | {ours[1] / theirs[1]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
