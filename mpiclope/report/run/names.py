"""A short and distinct name for each cluster, from the stored histograms alone.

A name is built a phrase at a time. Each is the one that best sets the cluster apart from the rows that the
name so far would fit too. The first contrasts it with the whole, and later ones with its neighbours.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.text import shorten
from mpiclope.report.run.traits import TELLING, Contrasts, places_in_runs
from mpiclope.report.run.words import Words

PHRASES = 3  # in a name, unless it takes more to tell two names apart
LONGEST = 56  # characters, for a name of more than two phrases, with the same exception
_MOST_PHRASES = 5
_LONGEST_PHRASE = 44
_CANDIDATES = 24  # the items of a cluster that are tried, and as many spans
_WORTH_ADDING = 0.08  # a further phrase has to score this, or a quarter of what the first did
_REPEATED = 0.25  # what a phrase's score counts for if its column repeats an earlier phrase's
_TYPICAL = 0.1  # a name says that a cluster is mixed if no phrase has this share
_MOST_RIVALS = 128
_CELLS = 1 << 22  # bounds the table of the rivals' shares, and the work on a block of clusters


class Name(NamedTuple):
    text: str
    features: list[int]  # that its phrases stand for


class Namer:
    """A *feature* is an item or, numbered after the items, a span of a scale such as `age over 40`."""

    def __init__(self, contrasts: Contrasts, words: Words, repeated: Sequence[Sequence[str]] = ()) -> None:
        self._contrasts, self._words = contrasts, words
        self._n_items = n_items = len(contrasts.overall)
        self._scaled = np.array([item for scale in words.scales.values() for item in scale.items], int)
        self._spans = np.array(list(_spans(words)), int).reshape(-1, 4)
        columns = np.arange(n_items) if words.codebook.item_columns is None else words.codebook.item_columns
        self._columns = np.concatenate((columns, self._spans[:, 0]))
        firsts = {name: names[0] for names in repeated for name in names}
        places = {name: at for at, name in enumerate(words.codebook.column_names)}
        self._topics = self._columns.copy()  # a set of columns that repeat each other has one topic
        for name, first in firsts.items():
            self._topics[self._columns == places[name]] = places[first]
        self._overall = np.concatenate(
            (contrasts.overall, self._span_shares(contrasts.overall[self._scaled]))
        )
        self._weigh_rivals()

    def names(self, count: int) -> list[Name]:
        """Those of the `count` largest clusters. No name depends on that of a smaller cluster."""
        by_size, row = self._contrasts.by_size, self._words.row
        if len(by_size) == 1:
            return [Name(f"all {row}s", [])][:count]
        step = max(1, _CELLS // max(2 * _CANDIDATES * len(self._rival_sizes), len(self._spans)))
        names: list[Name] = []
        taken: set[frozenset[str]] = set()
        for first in range(0, count, step):
            ranks = np.arange(first, min(first + step, count))
            for label, *chosen in zip(by_size[ranks].tolist(), *self._chosen(ranks), strict=True):
                names.append(self._name(taken, label, *chosen))
        return names

    def highlights(self, cluster: int, name: Name, most: int) -> list[tuple[str, float, float]]:
        """The name's phrases, then the cluster's other traits, each with its share and its overall share.

        In a table, each is from another column, and one that the very same rows seem to have is left out.
        """
        clusters, is_table = np.array([cluster]), self._words.is_table
        shares = self._contrasts.shares(clusters, np.arange(self._n_items))[:, 0]
        shares = np.concatenate((shares, self._span_shares(shares[self._scaled])))
        found: list[tuple[str, float, float]] = []
        columns, figures = set(), set()
        for feature in [*name.features, *self._contrasts.traits(clusters, _CANDIDATES).items.tolist()]:
            pair = float(shares[feature]), float(self._overall[feature])
            if self._columns[feature] not in columns and not (is_table and pair in figures):
                found.append((self._phrase(feature), *pair))
            columns.add(self._columns[feature])
            figures.add(pair)
        return found[:most]

    def _weigh_rivals(self) -> None:
        """The rivals are the largest clusters, and then all the others as one."""
        contrasts, n_features = self._contrasts, len(self._overall)
        count = min(_MOST_RIVALS, _CELLS // max(n_features, len(contrasts.sizes)))
        rivals = contrasts.by_size[:count]
        shares, sizes = contrasts.shares(rivals, np.arange(self._n_items)), contrasts.sizes[rivals]
        shares = np.concatenate((shares, self._span_shares(shares[self._scaled])))
        rest = contrasts.sizes[contrasts.by_size[count:]].sum()
        others = np.maximum(self._overall * contrasts.rows - (shares * sizes).sum(axis=1), 0) / (rest or 1)
        self._rival_shares, self._rival_sizes = np.column_stack((shares, others)), np.append(sizes, rest)

    def _span_shares(self, scaled: np.ndarray) -> np.ndarray:
        """From the shares of the items of all scales, along the first axis."""
        below = np.concatenate((np.zeros((1, *scaled.shape[1:])), np.cumsum(scaled, axis=0)))
        _, offsets, firsts, lasts = self._spans.T
        return np.round(below[offsets + lasts + 1] - below[offsets + firsts], 9)

    def _candidates(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[clusters, candidates]: features, and their shares. An unused place has the share 0."""
        traits = self._contrasts.traits(clusters, _CANDIDATES)
        found = np.diff(traits.starts)
        places = np.repeat(np.arange(len(clusters)), found), places_in_runs(found)
        items, shares = np.zeros((len(clusters), found.max()), int), np.zeros((len(clusters), found.max()))
        items[places], shares[places] = traits.items, traits.shares
        spanned = self._span_shares(self._contrasts.shares(clusters, self._scaled)).T
        scores = self._scores(spanned, self._overall[self._n_items :])
        best = np.argsort(-scores, axis=1, kind="stable")[:, :_CANDIDATES]
        return np.hstack((items, self._n_items + best)), np.hstack(
            (shares, np.take_along_axis(spanned, best, 1))
        )

    def _chosen(self, ranks: np.ndarray) -> list[list[list[Any]]]:
        """For the clusters at these ranks by size: their phrases' features, scores and shares, in turn."""
        clusters, each = self._contrasts.by_size[ranks], np.arange(len(ranks))
        features, shares = self._candidates(clusters)
        sizes, theirs = self._contrasts.sizes[clusters][:, None], self._rival_shares[features]
        # How many rows of each rival the name so far fits. A cluster is no rival of its own.
        fitted = np.tile(self._rival_sizes.astype(float), (len(ranks), 1))
        fitted[each, np.minimum(ranks, fitted.shape[1] - 1)] -= sizes[:, 0]
        turns, worth = [], np.ones_like(shares)
        for _ in range(_MOST_PHRASES):
            having = sizes * shares + np.einsum("cfr,cr->cf", theirs, fitted)
            scores = worth * self._scores(shares, having / (sizes + fitted.sum(axis=1, keepdims=True)))
            best = np.round(scores, 9).argmax(axis=1)  # a tie goes to an item, which is plainer than a span
            turns.append((chosen := features[each, best], scores[each, best], shares[each, best]))
            fitted *= 1 - np.maximum(shares[each, best, None] - theirs[each, best], 0)
            worth[self._topics[features] == self._topics[chosen, None]] *= _REPEATED
            worth[self._columns[features] == self._columns[chosen, None]] = 0
        return [np.transpose(part).tolist() for part in zip(*turns, strict=True)]

    def _scores(self, shares: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """As for traits. In a table the share counts twice, since a name is taken to be true of most rows."""
        lifts = np.divide(shares, usual, out=np.ones_like(shares), where=(shares > 0) & (usual > 0))
        return (shares**2 if self._words.is_table else shares) * np.log(lifts)

    def _name(
        self,
        taken: set[frozenset[str]],
        label: int,
        features: list[int],
        scores: list[float],
        shares: list[float],
    ) -> Name:
        phrases: list[str] = []
        for feature, score in zip(features, scores, strict=True):
            if score <= 0:
                break
            longer = [*phrases, shorten(self._phrase(feature), _LONGEST_PHRASE)]
            is_needed = not phrases or frozenset(phrases) in taken
            fits = len(longer) <= 2 or (len(longer) <= PHRASES and len(", ".join(longer)) <= LONGEST)
            if not (is_needed or (fits and score >= min(_WORTH_ADDING, scores[0] / 4))):
                break
            phrases = longer
        features = features[: len(phrases)] if scores[0] >= TELLING else []
        phrases = phrases if features else ["nothing stands out"]
        start = "mixed, with some " * (0 < max(shares[: len(features)], default=0) < _TYPICAL)
        if frozenset(phrases) in taken:
            return Name(f"{start}{', '.join(phrases[:PHRASES])} #{label}", features)
        taken.add(frozenset(phrases))
        return Name(start + ", ".join(phrases), features)

    def _phrase(self, feature: int) -> str:
        if feature < self._n_items:
            return self._words.items[feature]
        column, _, first, last = self._spans[feature - self._n_items].tolist()
        return self._words.scales[column].span(first, last)


def _spans(words: Words) -> Iterator[tuple[int, int, int, int]]:
    """The lower and the upper parts of each scale: its column, its offset among all, and two places in it."""
    offset = 0
    for column, scale in words.scales.items():
        top = len(scale.items) - 1
        for place in range(1, top):
            yield from ((column, offset, 0, place), (column, offset, place, top))
        offset += top + 1
