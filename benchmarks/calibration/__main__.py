"""Scores biasvar's figures against worlds whose truth is known. See docs/calibration.md."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.calibration import simulated, tables
from benchmarks.calibration.cases import all_cases
from benchmarks.calibration.measure import measure

_SIMULATED_RUNS = 150


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--workers", type=int, help="processes (default: one for each core)")
    with ProcessPoolExecutor(parser.parse_args().workers) as pool:
        covered = pool.map(partial(simulated.covered, runs=_SIMULATED_RUNS), simulated.STUDIES)
        measurements = list(pool.map(measure, all_cases()))
        simulations = tables.on_simulations(dict(zip(simulated.STUDIES, covered, strict=True)))
    print(*tables.on_datasets(measurements), simulations, sep="\n\n")


if __name__ == "__main__":
    main()
