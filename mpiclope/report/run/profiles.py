"""A column that took no part in the clustering, summarised for each cluster and for the whole."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from mpiclope.data.columns import Column, Measure
from mpiclope.data.quality import FEWEST_ROWS

MOST_VALUES = 200  # of a category; the rarer ones count as one
RISK = 0.05  # that an interval misses the true figure


@dataclass(frozen=True)
class Profile:
    """Arrays have a line for each cluster, and a last one for the whole. NaN is for what is not known.

    A *figure* is a measure's mean, or the share of one of a category's values. Missing cells are left out.
    """

    column: str
    values: list[str]  # of a category, the commonest first; none for a measure
    known: np.ndarray  # [lines]: the rows that have a value, or their weight
    evidence: np.ndarray  # [lines]: how many rows of equal weight would tell as much
    figures: np.ndarray  # [lines, figures]
    variances: np.ndarray  # [lines, figures]: among the rows
    quartiles: np.ndarray | None = None  # [lines, 3], of a measure

    @classmethod
    def of(
        cls, column: Column | Measure, labels: np.ndarray, n_clusters: int, weights: np.ndarray | None = None
    ) -> "Profile":
        is_known = column.codes >= 0 if isinstance(column, Column) else np.isfinite(column.numbers)
        is_known &= labels >= 0
        if weights is not None:
            is_known &= weights > 0
        rows = _Rows(labels[is_known], n_clusters, None if weights is None else weights[is_known])
        with np.errstate(all="ignore"):
            if isinstance(column, Column):
                return _of_category(column, column.codes[is_known], rows)
            return _of_measure(column.name, column.numbers[is_known], rows)

    @property
    def headings(self) -> list[str]:
        if self.quartiles is not None:
            return [self.column]
        return [f"{self.column}={value}" for value in self.values]

    @cached_property
    def intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends: Student's for a mean, and Wilson's for a share."""
        n, figures = self.evidence[:, None], self.figures
        with np.errstate(all="ignore"):
            if self.quartiles is not None:
                from scipy.special import stdtrit

                reach = stdtrit(n - 1, 1 - RISK / 2) * np.sqrt(self.variances / (n - 1))
                return figures - reach, figures + reach
            pull = NormalDist().inv_cdf(1 - RISK / 2) ** 2 / n
            reach = np.sqrt(pull * self.variances + pull**2 / 4)
            low, high = ((figures + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
            return low.clip(0, figures), high.clip(figures, 1)

    @cached_property
    def sides(self) -> np.ndarray:
        """[lines, figures]: 1 where a cluster is clearly above the whole, -1 clearly below, and else 0.

        Among many figures some interval always misses the whole, so the risk is shared out among them all.
        """
        (lows, highs), whole, n = self.intervals, self.figures[-1], self.evidence[:, None]
        with np.errstate(all="ignore"):
            if (
                self.quartiles is None
            ):  # the likelihood ratio, as one row with a rare value would pass a z-test
                outcomes = (self.figures, whole), (1 - self.figures, 1 - whole)
                distances = 2 * sum(
                    np.where(own > 0, own * np.log(own / usual), 0) for own, usual in outcomes
                )
            else:  # by the larger variance, as one outlier would pass with the whole's
                distances = (self.figures - whole) ** 2 / np.maximum(self.variances, self.variances[-1])
        bar = NormalDist().inv_cdf(1 - RISK / 2 / self.figures.size) ** 2
        return ((n * distances > bar) & (n >= FEWEST_ROWS)) * ((lows > whole).astype(int) - (highs < whole))

    @cached_property
    def telling(self) -> list[int]:
        """The figures, from the one in which the clusters differ most. Of a yes and a no, the rarer leads."""
        if len(self.values) == 2:
            return [1, 0]
        spread = np.nansum(self.known[:, None] * (self.figures - self.figures[-1]) ** 2, axis=0)
        spread[MOST_VALUES:] = -1  # the rarer values, which count as one, say nothing together
        return np.argsort(-spread, kind="stable").tolist()


class _Rows:
    """The clustered rows that have a value. Whole weights count rows, and any others are a survey's."""

    def __init__(self, labels: np.ndarray, n_clusters: int, weights: np.ndarray | None) -> None:
        self.labels, self.n_clusters, self.weights = labels, n_clusters, weights
        self.are_counted = weights is None or bool((weights % 1 == 0).all())
        self.known = self.sums(None)

    def sums(self, numbers: np.ndarray | None) -> np.ndarray:
        """By cluster, then in all. None stands for 1 in every row."""
        if self.weights is not None:
            numbers = self.weights if numbers is None else self.weights * numbers
        sums = np.bincount(self.labels, numbers, self.n_clusters)
        return np.append(sums, sums.sum())

    @property
    def evidence(self) -> np.ndarray:
        """For a survey, Kish's effective sample size."""
        return self.known if self.are_counted else self.known**2 / self.sums(self.weights)


def _of_category(column: Column, codes: np.ndarray, rows: _Rows) -> Profile:
    totals, texts = np.bincount(codes, rows.weights, len(column.values)), column.texts()
    by_count = sorted(np.flatnonzero(totals).tolist(), key=lambda code: (-totals[code], texts[code]))
    named, rare = by_count[:MOST_VALUES], by_count[MOST_VALUES:]
    values = [texts[code] for code in named] + [f"({len(rare):,} rarer values)"] * bool(rare)
    places = np.full(len(totals), len(named))
    places[named] = np.arange(len(named))
    cells = rows.labels.astype(np.int64) * len(values) + places[codes]
    counts = np.bincount(cells, rows.weights, rows.n_clusters * len(values))
    counts = counts.reshape(rows.n_clusters, len(values))
    shares = (np.vstack((counts, counts.sum(axis=0))) / rows.known[:, None]).clip(0, 1)
    return Profile(column.name, values, rows.known, rows.evidence, shares, shares * (1 - shares))


def _of_measure(name: str, numbers: np.ndarray, rows: _Rows) -> Profile:
    means = rows.sums(numbers) / rows.known
    variances = rows.sums((numbers - means[rows.labels]) ** 2) / rows.known
    variances[-1] += np.nansum(rows.known * (means - means[-1]) ** 2) / rows.known[-1]
    rising = np.argsort(numbers)
    narrow = rows.labels[rising].astype(np.min_scalar_type(rows.n_clusters))  # sorted by radix up to 16 bits
    by_cluster = rising[np.argsort(narrow, kind="stable")]
    sizes = np.bincount(rows.labels, minlength=rows.n_clusters)
    quartiles = [
        _quartiles(numbers, rows, *part) for part in ((by_cluster, sizes), (rising, sizes.sum()[None]))
    ]
    return Profile(
        name, [], rows.known, rows.evidence, means[:, None], variances[:, None], np.vstack(quartiles)
    )


def _quartiles(numbers: np.ndarray, rows: _Rows, order: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`order` lists groups of these sizes, each rising. Counted rows give what `numpy.quantile` does."""
    quartiles, ends = np.full((len(sizes), 3), np.nan), np.cumsum(sizes)[sizes > 0, None]
    firsts = ends - sizes[sizes > 0, None]
    below = np.arange(len(order) + 1) if rows.weights is None else np.append(0, rows.weights[order].cumsum())
    places = (below[ends] - below[firsts] - rows.are_counted) * np.array([0.25, 0.5, 0.75])
    between = places % 1 if rows.are_counted else 0

    def at(weight: np.ndarray) -> np.ndarray:
        return numbers[
            order[(np.searchsorted(below, below[firsts] + weight, "right") - 1).clip(firsts, ends - 1)]
        ]

    low, high = at(places - between), at(places - between + 1)
    quartiles[sizes > 0] = low + between * (high - low)
    return quartiles
