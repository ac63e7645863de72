"""Lloyd's algorithm with nothing clever in it, and inputs that try to tell the fast ones from it."""

import math

import numpy as np
from hypothesis import strategies as st

ALGORITHMS = ("direct", "tree", "p-cluster", "hybrid")


def plain_labels(points, centres):
    """The lowest index wins a tie."""
    squares = np.zeros((len(points), len(centres)))
    for axis in range(points.shape[1]):
        squares += (points[:, axis, None] - centres[:, axis]) ** 2
    return squares.argmin(axis=1)


def plain_lloyd(points, start, iterations):
    """Labels, centres and the number of iterations. An emptied cluster keeps its centre."""
    centres, before = np.array(start, float), None
    for done in range(1, iterations + 1):
        labels = plain_labels(points, centres)
        if np.array_equal(labels, before):
            return labels, centres, done
        for label in np.unique(labels):
            centres[label] = list(map(_mean, points[labels == label].T, centres[label]))
        before = labels
    return plain_labels(points, centres), centres, iterations


def _mean(values, centre):
    return centre if (values == centre).all() else math.fsum(values) / len(values)


@st.composite
def problems(draw):
    """Points and a start. Whole numbers bring ties and repeats; a start off the data, empty clusters."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d = draw(st.sampled_from([1, 2, 7, 33, 150, 700])), draw(st.sampled_from([1, 2, 3, 6, 19]))
    k = min(n, draw(st.sampled_from([1, 2, 3, 9, 40])))
    kind = draw(st.sampled_from(["blobs", "diffuse", "grid", "far grid", "tenths", "lopsided", "islands"]))
    if kind == "blobs":
        points = rng.normal(size=(6, d))[rng.integers(6, size=n)] * 5 + rng.normal(size=(n, d))
    elif kind == "diffuse":
        points = rng.random((n, d)) * draw(st.sampled_from([1e-30, 1e-19, 1, 1e19, 1e40]))
    elif kind == "lopsided":
        points = rng.lognormal(sigma=8, size=(n, d))
    elif kind == "islands":  # float32 cannot tell the points of an island apart
        points = rng.integers(-1, 2, (n, 1)) * 2.0**30 + rng.integers(50, size=(n, d))
    else:
        points = rng.integers(draw(st.integers(1, 6)), size=(n, d)) + (1e9 if kind == "far grid" else 0.0)
        points /= 10 if kind == "tenths" else 1  # their ties hang on the last digit of a sum
    start = points[rng.choice(n, k, replace=draw(st.booleans()))]
    if draw(st.booleans()):
        start[-1] += 4 * np.abs(points).max()
    return points, start
