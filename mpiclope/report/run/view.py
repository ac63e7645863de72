"""A run as it is presented: at one level, with names, families and profiles."""

import math
import string
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed, shown
from mpiclope.data.arrays import text_array
from mpiclope.data.columns import plain
from mpiclope.records.levels import at_level
from mpiclope.records.names import GivenNames, with_names
from mpiclope.records.run import Run
from mpiclope.report.run.names import Name, Namer
from mpiclope.report.run.profiles import Profile
from mpiclope.report.run.traits import Contrasts
from mpiclope.report.run.words import Words

UNGROUPED = 12  # more clusters than this are grouped under families
_MOST_FAMILIES = 6


class Family(NamedTuple):
    """A cluster of a coarser level."""

    letter: str
    name: str
    size: float
    clusters: list[int]


class RunView:
    """Each part is worked out when it is first asked for."""

    def __init__(self, run: Run, k: int | None = None, names: GivenNames | None = None) -> None:
        self.fitted = run
        self.run = with_names(at_level(run, k), names)
        self.words = Words(run.codebook)
        self.contrasts = Contrasts(self.run.histograms, len(run.codebook))
        self._largest_names: list[Name] = []

    @property
    def is_weighted(self) -> bool:
        return self.run.row_weights is not None or self.run.histograms.sizes.dtype.kind == "f"

    @property
    def n_rows(self) -> int | None:
        """A model without its rows has only the clusters' sizes, which tell nothing if they are weights."""
        return len(self.run.labels) or (None if self.is_weighted else round(self.contrasts.rows))

    def names(self, clusters: Sequence[int] | np.ndarray) -> list[str]:
        """Those that the user gave, or else those made from the items."""
        labels = np.asarray(clusters, int).tolist()
        made = zip(labels, self._made_names(labels), strict=True)
        return [self.run.names.get(label, name.text) for label, name in made]

    def highlights(self, cluster: int, most: int) -> list[tuple[str, float, float]]:
        return self._namer.highlights(cluster, self._made_names([cluster])[0], most)

    def _made_names(self, labels: list[int]) -> list[Name]:
        ranks = np.argsort(self.contrasts.by_size)[labels].tolist()
        if (needed := max(ranks, default=-1) + 1) > len(self._largest_names):
            self._largest_names = self._namer.names(needed)
        return [self._largest_names[rank] for rank in ranks]

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self.contrasts, self.words, self.run.repeated_columns)

    @cached_property
    def all_names(self) -> pa.Array:
        return text_array(self.names(np.arange(self.run.n_clusters)))

    @cached_property
    def profiles(self) -> list[Profile]:
        """In the order in which they were asked for. A column with no value in a clustered row has none."""
        run = self.run
        made = (
            Profile.of(column, run.labels, run.n_clusters, run.row_weights) for column in run.input.profiles
        )
        asked = {plain(column): at for at, column in enumerate(run.codebook.options.profile)}
        known = (profile for profile in made if profile.known[-1])
        return sorted(known, key=lambda profile: asked.get(plain(profile.column), len(asked)))

    @cached_property
    def stability(self) -> np.ndarray | None:
        """Each cluster's, from 0 to 1. A lone cluster has none, since every refit finds it."""
        tree, count = self.run.tree, self.run.n_clusters
        return None if tree is None or count == 1 else tree.stability[:count]

    @cached_property
    def families(self) -> list[Family]:
        """From the largest down. There are none where the clusters are few, or have no tree."""
        run = self.run
        if run.tree is None or run.n_clusters <= UNGROUPED:
            return []
        count = min(round(math.sqrt(run.n_clusters)), _MOST_FAMILIES)
        coarse, into = RunView(run.without_rows(), count), run.tree.cut(count)
        order, sizes = coarse.contrasts.by_size, coarse.contrasts.sizes.tolist()
        return [
            Family(letter, name, sizes[family], np.flatnonzero(into == family).tolist())
            for letter, family, name in zip(string.ascii_uppercase, order, coarse.names(order), strict=False)
        ]

    def ranked(self, heading: str | None = None) -> np.ndarray:
        """The labels, from the largest cluster down, or from the highest figure of a profile."""
        by_size = self.contrasts.by_size
        if heading is None:
            return by_size
        profile, figure = self.figure_named(heading)
        return by_size[np.argsort(-profile.figures[by_size, figure], kind="stable")]

    def figure_named(self, heading: str) -> tuple[Profile, int]:
        """`COL=VALUE`, or `COL` for a measure's mean or a category's most telling value."""
        figures = {profile.column: (profile, profile.telling[0]) for profile in self.profiles}
        figures |= {name: (each, at) for each in self.profiles for at, name in enumerate(each.headings)}
        alike = (
            [heading] if heading in figures else [name for name in figures if plain(name) == plain(heading)]
        )
        if len(alike) != 1:
            choices = (
                f"choose from {listed(list(figures), 12)}" if figures else "fit with --profile COL first"
            )
            raise InputError(f"cannot sort by {shown(heading)}: {choices}")
        return figures[alike[0]]
