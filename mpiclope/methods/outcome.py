"""What a search for clusters returns."""

from dataclasses import dataclass

from mpiclope.data.clustering import Clustering
from mpiclope.data.mixture import Mixture
from mpiclope.options.fit import Settings


@dataclass(frozen=True)
class Outcome:
    clustering: Clustering
    settings: Settings  # with what was chosen filled in: a fit with these gives the same labels
    mixture: Mixture | None = None  # what assigned the rows by likelihood; None if the profit did
    notes: tuple[str, ...] = ()  # sentences for the summary
