"""Times biasvar beside mlxtend and an expert's code, and prints the tables of docs/performance.md.

    python -m benchmarks.speed
    python -m benchmarks.speed --sections families --families ridge knn --sizes small

It needs a quiet machine, and fails if the answers disagree.
"""

import argparse
import tempfile
import time
import warnings
from contextlib import closing

from joblib import cpu_count

from benchmarks.speed.cases import adapter_cases, default_cases, family_cases
from benchmarks.speed.data import SIZES
from benchmarks.speed.growth import growth
from benchmarks.speed.peers import Expert
from benchmarks.speed.races import Races
from benchmarks.speed.report import print_machine
from benchmarks.speed.server import running_service
from benchmarks.speed.service import database_load, service_targets

_RACES = {
    "families": (Races.families, family_cases()),
    "defaults": (Races.defaults, default_cases()),
    "adapter": (Races.adapter, adapter_cases()),
}
_SECTIONS = [*_RACES, "service", "database", "growth"]


def parse_options():
    estimators = sorted({case.estimator for _, cases in _RACES.values() for case in cases})
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sections", nargs="+", choices=_SECTIONS, default=_SECTIONS)
    parser.add_argument("--families", nargs="+", choices=estimators, default=estimators)
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    return parser.parse_args()


def race(options, cores):
    with (
        running_service(cores) as service,
        closing(Expert(cores)) as expert,
        tempfile.TemporaryDirectory() as folder,
    ):
        races = Races(service.caller, expert, folder, cores)
        for section, (run, cases) in _RACES.items():
            cases = [case for case in cases if case.estimator in options.families]
            cases = [case for case in cases if case.data.size in options.sizes]
            if section in options.sections and cases:
                run(races, cases)
        races.print_usual_jobs()


def main():
    options, cores, started = parse_options(), cpu_count(), time.monotonic()
    warnings.simplefilter("ignore")  # scikit-learn warns of each fit that stops at `max_iter`
    print_machine(cores)
    if _RACES.keys() & options.sections:
        race(options, cores)
    if "service" in options.sections:
        service_targets()
    if "database" in options.sections:
        database_load()
    if "growth" in options.sections:
        growth(cores)
    print(f"\nThe run took {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
