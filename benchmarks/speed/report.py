"""Prints Markdown tables a row at a time, and the machine that they were measured on."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

_PACKAGES = ("biasvar", "numpy", "scipy", "numba", "scikit-learn", "mlxtend")


def start_table(title, *headings, labels=1):
    """The first `labels` columns hold words, and the rest figures."""
    print(f"\n### {title}\n")
    print_row(*headings)
    print("|" + "---|" * labels + "---:|" * (len(headings) - labels))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def rounded(value):
    """To about three digits, and with no exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def duration(seconds):
    return f"{rounded(seconds)} s" if abs(seconds) >= 1 else f"{1000 * seconds:.0f} ms"


def marked(text, is_met):
    return text if is_met else f"**{text}** ✗"


def speed_up(ratio, target):
    return marked(f"{rounded(ratio)}×", ratio >= target)


def print_machine(cores):
    described = Path("/proc/cpuinfo")
    name = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    kernels = {
        f"{library['internal_api']} {library['version']} ({library.get('architecture')} kernel)"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    print(
        f"{cores} cores of {name[1] if name else platform.processor()},"
        f" {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()},"
        f" load {psutil.getloadavg()[0]:.1f} at the start. Python {platform.python_version()},"
        f" {', '.join(f'{package} {version(package)}' for package in _PACKAGES)}."
        f" BLAS: {', '.join(sorted(kernels))}."
    )
    print("\nA figure in bold with ✗ misses its target.")
