"""The record of one fit, and its HDF5 file. docs/hdf5.md gives the layout."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter

import numpy as np

from mpiclope.core.files import create_hdf5
from mpiclope.core.memory import Memory
from mpiclope.data.clustering import Clustering, Pass
from mpiclope.data.codebook import Codebook
from mpiclope.data.dataset import InputDescription
from mpiclope.data.histograms import Histograms
from mpiclope.data.labelled import LabelledRows, labelled_blocks
from mpiclope.data.mixture import Mixture
from mpiclope.data.tree import MergeTree
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution
from mpiclope.records.hdf5 import Keys, arrays, open_record
from mpiclope.records.inputs import SOURCE, load_input, save_input, save_rows, stored_rows
from mpiclope.records.soundness import are_within, check_clusters, check_mixture, check_rows, require

SETTINGS = Keys(
    Settings,
    "repulsion n_clusters max_passes window shuffle seed method blocks replicas weights polish distribute",
)
_HISTOGRAMS = Keys(Histograms, "starts items counts sizes")
_MIXTURE = Keys(Mixture, "starts components weights per_row per_item labels blocks")
_TREE = Keys(MergeTree, "merges gains errors stability")
_PASS = Keys(Pass, "moves profit n_clusters seconds")


@dataclass(frozen=True)
class Run:
    asked: Settings
    settings: Settings  # those asked for, completed by what was chosen from the data
    clustering: Clustering
    histograms: Histograms
    mixture: Mixture | None  # the model that assigned the rows by likelihood, or None if the profit did
    input: InputDescription
    execution: Execution
    fit_seconds: float  # clustering alone: no reading, compiling or writing
    digest: str  # of the transactions
    method_notes: list[str] = field(default_factory=list)  # what the search chose, and why
    tree: MergeTree | None = None  # None if a repulsion alone formed the clusters
    repeated_columns: list[list[str]] = field(default_factory=list)  # sets of columns that say much the same
    names: Mapping[int, str] = field(default_factory=dict)  # those that the user gave to clusters

    @property
    def codebook(self) -> Codebook:
        return self.input.codebook

    @property
    def labels(self) -> np.ndarray:
        return self.clustering.labels

    @property
    def row_weights(self) -> np.ndarray | None:
        return self.input.row_weights

    @property
    def n_clusters(self) -> int:
        return len(self.histograms)

    def without_rows(self) -> "Run":
        """The clusters alone, without the labels, classes and identifiers of the fitted rows."""
        clustering = replace(self.clustering, labels=np.empty(0, np.int32))
        return replace(self, clustering=clustering, input=self.input.without_rows())

    def as_model(self) -> "Run":
        """What predicts, and no more. The reader's notes go too, since they may quote a cell."""
        return replace(self.without_rows(), input=InputDescription(self.codebook), digest="")

    def labelled(self, memory: Memory) -> Iterator[LabelledRows]:
        """The rows that this record has, which in a job are one rank's."""
        return labelled_blocks(memory, self.labels, self.input)

    def save(self, path: Path, blocks: Iterable[LabelledRows] | None = None) -> None:
        """The root of a job passes the `labelled` blocks of all ranks."""
        began, clustering = perf_counter(), self.clustering
        with create_hdf5(path, "run") as file:
            file.attrs.update(
                repulsion=self.settings.repulsion,
                profit=clustering.profit,
                n_clusters=self.n_clusters,
                converged=clustering.converged,
                distributed=clustering.way,
                fit_seconds=self.fit_seconds,
            )
            for group, settings in (("settings", self.settings), ("settings/asked", self.asked)):
                given = {key: value for key, value in SETTINGS.of(settings).items() if value is not None}
                file.create_group(group).attrs.update(given)
            notes = {"input": self.input.notes, "method": self.method_notes}
            file["notes"] = json.dumps(notes | {"repeated_columns": self.repeated_columns})
            if self.names:
                file["names"] = json.dumps(dict(self.names))
            file.create_group("clusters").update(_HISTOGRAMS.of(self.histograms), ages=clustering.ages)
            if self.tree is not None:
                file.create_group("tree").update(_TREE.of(self.tree))
            if self.mixture is not None:
                stored = {key: value for key, value in _MIXTURE.of(self.mixture).items() if value is not None}
                file.create_group("mixture").update(stored)
            file.create_group("passes").update(_PASS.columns_of(clustering.passes))
            save_input(file, "items", self.input)
            save_rows(file, blocks or self.labelled(Memory()))
            file["input/sources"] = json.dumps(list(map(SOURCE.of, self.input.sources)))
            file["input"].attrs["sha256"] = self.digest
            self.execution.save(file, writing=perf_counter() - began)
            file["ranks/clusters_held"] = clustering.clusters_held
            file.attrs["n_ranks_used"] = np.count_nonzero(clustering.clusters_held)

    @classmethod
    def load(cls, path: Path, identifiers: bool = False, rows: bool = True) -> "Run":
        """Without `rows`, it reads nothing that grows with them."""
        with open_record(path, "run") as file:
            notes, sources = json.loads(file["notes"][()]), json.loads(file["input/sources"][()])
            names = json.loads(file["names"][()]) if "names" in file else {}
            run = cls(
                asked=SETTINGS.build(file["settings/asked"].attrs),
                settings=SETTINGS.build(file["settings"].attrs),
                clustering=Clustering(
                    labels=file["labels"][: None if rows else 0],
                    ages=file["clusters/ages"][:],
                    profit=float(file.attrs["profit"]),
                    passes=_PASS.from_columns(file["passes"]),
                    converged=bool(file.attrs["converged"]),
                    clusters_held=file["ranks/clusters_held"][:].tolist(),
                    # Version 1 knew no other way than these two.
                    way=file.attrs.get(
                        "distributed", "clusters" if file.attrs["n_ranks_used"] > 1 else "root"
                    ),
                ),
                histograms=_HISTOGRAMS.build(arrays(file["clusters"])),
                mixture=_MIXTURE.build(arrays(file["mixture"])) if "mixture" in file else None,
                input=load_input(file, "items", notes["input"], sources, identifiers, rows),
                execution=Execution.load(file),
                fit_seconds=float(file.attrs["fit_seconds"]),
                digest=file["input"].attrs["sha256"],
                method_notes=notes["method"],
                tree=_TREE.build(arrays(file["tree"])) if "tree" in file else None,
                repeated_columns=notes.get("repeated_columns", []),
                names={int(label): str(name) for label, name in names.items()},
            )
            run._check()
        return run

    def _check(self) -> None:
        n_clusters, n_items = len(self.histograms), len(self.codebook)
        check_clusters(self.histograms, self.clustering.ages, n_items)
        check_rows(self.labels, n_clusters, self.input)
        require(self.tree is None or self.tree.is_sound(n_clusters), "merges")
        if self.mixture is not None:
            check_mixture(self.mixture, n_clusters)


def stored_labels(path: Path, n_clusters: int) -> Iterator[LabelledRows]:
    """The rows of a run's file, a block at a time."""
    with open_record(path, "run") as file:
        for block in stored_rows(file):
            require(are_within(block.labels, -1, n_clusters), "labels")
            yield block
