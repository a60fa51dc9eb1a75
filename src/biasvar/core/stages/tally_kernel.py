"""The inner loop of a tally. It stands apart so that only a process that tallies loads numba."""

from biasvar.core.arrays import Index, Matrix
from biasvar.core.jit import kernel


@kernel
def add_predictions(z: Matrix, probes: Index, target: Matrix, places: Index, sums: Matrix) -> None:
    width = target.shape[1]
    points = z.shape[1] // width
    for i in range(len(probes)):
        probe = probes[i]
        if places[probe] < 0:
            continue
        row, predicted = sums[places[probe]], z[i]
        row[0] += 1.0
        squares, offsets = row[1 : 1 + points], row[1 + points :]
        if width == 1:
            origin = target[probe, 0]
            for g in range(points):
                offset = predicted[g] - origin
                offsets[g] += offset
                squares[g] += offset * offset
            continue
        for g in range(points):
            for c in range(width):
                offset = predicted[g * width + c] - target[probe, c]
                offsets[g * width + c] += offset
                squares[g] += offset * offset
