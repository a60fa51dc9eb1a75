"""A plug-in estimator that misbehaves on cue, and writes down every fit that it starts."""

import ctypes
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from biasvar.core.estimators.base import Cost, Estimator, Prediction
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.registry import PLUGIN_GROUP

_LINE = 11


def _wait(gate):
    while not gate.exists():
        time.sleep(0.02)


def _raise(gate):
    raise TypeError("a row of secret data")


_TROUBLES = {
    "wait": _wait,
    "dawdle": lambda gate: time.sleep(0.1),
    # PyDLL keeps the interpreter's lock, as some native fits do.
    "hang": lambda gate: ctypes.PyDLL(None).sleep(3600),
    "allocate": lambda gate: np.empty(3 * 2**30, np.uint8),
    "exhaust": lambda gate: np.empty(2**62, np.uint8),
    "die": lambda gate: os.kill(os.getpid(), signal.SIGKILL),
    "raise": _raise,
}


class Scripted(Estimator):
    name = "scripted"
    description = "The mean of the targets, with trouble."
    parameters = {
        "folder": Parameter(str, "", "Where the list of fits and the gate are."),
        "trouble": Parameter(str, "wait", "What a fit does while the gate is shut."),
        "after": Parameter(int, 0, "How many fits go untroubled."),
        "seconds": Parameter(float, 10.0, "The price that it states for a fit."),
    }

    def prepare(self, pool, points):
        folder, trouble, after = (points[0][key] for key in ("folder", "trouble", "after"))

        def fit(training):
            count = 0  # if the disk is full
            with suppress(OSError), Path(folder, "fits").open("ab", buffering=0) as fits:
                fits.write(b"%10d\n" % training.seed)
                count = fits.tell() // _LINE
            if count > after and not Path(folder, "open").exists():
                _TROUBLES[trouble](Path(folder, "open"))
            mean = np.average(training.y, weights=training.counts)
            return Prediction(np.full((len(training.test), len(points)), mean))

        return fit

    def cost(self, shape, test_rows, points):
        return Cost(points[0]["seconds"], 1000)

    def to_sklearn(self, point, shape, seed):
        raise NotImplementedError


class Script:
    """An experiment on `Scripted`. At the default price, each replication is one shard."""

    def __init__(self, folder, replications=8, tolerance=None, **params):
        self._folder = Path(folder)
        self._folder.mkdir(exist_ok=True)
        (self._folder / "fits").touch()
        self.spec = {
            "data": {"kind": "synthetic", "truth": "x", "noise_sd": 0.5, "n_train": 10},
            "estimator": {"name": "scripted", "params": {"folder": str(folder), **params}},
            "method": "simulate",
            "replications": replications,
            "tolerance": tolerance,
        }

    def open_gate(self):
        (self._folder / "open").touch()
        return self

    def fits(self):
        """The seed of each fit that was started, in order."""
        return (self._folder / "fits").read_text().split()


def install_plugin(folder):
    """Make `folder`, once it is on the path, a place where the plug-in is installed."""
    record = Path(folder, "scripted-1.dist-info")
    record.mkdir(exist_ok=True)
    (record / "METADATA").write_text("Name: scripted\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[{PLUGIN_GROUP}]\nscripted = {__name__}:Scripted\n")
