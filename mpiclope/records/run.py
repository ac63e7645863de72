"""The record of one fit, and its HDF5 file. docs/hdf5.md gives the layout."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import h5py
import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.store import create_hdf5, open_hdf5
from mpiclope.data.agreement import Agreement, agreement
from mpiclope.data.clustering import Clustering, Pass
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Column
from mpiclope.data.dataset import Source
from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution


@dataclass(frozen=True)
class Run:
    asked: Settings
    settings: Settings  # with what was chosen from the data filled in
    clustering: Clustering
    histograms: Histograms
    mixture: Mixture | None  # what assigned the rows by likelihood; None if the profit did
    codebook: Codebook
    execution: Execution
    fit_seconds: float  # clustering alone: no reading, compiling or writing
    digest: str  # of the transactions
    sources: list[Source] = field(default_factory=list)
    truth: Column | None = None
    identifiers: list[Column] = field(default_factory=list)
    input_notes: list[str] = field(default_factory=list)  # what the reader decided and counted
    method_notes: list[str] = field(default_factory=list)  # what the search chose, and why

    @property
    def labels(self) -> np.ndarray:
        return self.clustering.labels

    @property
    def n_clusters(self) -> int:
        return len(self.histograms)

    @property
    def item_names(self) -> list[str]:
        return self.codebook.item_names

    def without_rows(self) -> "Run":
        """The clusters alone, without the labels, classes and identifiers of the fitted rows."""
        clustering = replace(self.clustering, labels=np.empty(0, np.int32))
        return replace(self, clustering=clustering, truth=None, identifiers=[])

    def agreement(self) -> Agreement | None:
        return None if self.truth is None else agreement(self.labels, self.truth.codes)

    def save(self, path: Path) -> None:
        began, clustering = perf_counter(), self.clustering
        with create_hdf5(path, "run") as file:
            file.attrs.update(
                repulsion=self.settings.repulsion,
                profit=clustering.profit,
                n_clusters=self.n_clusters,
                converged=clustering.converged,
                fit_seconds=self.fit_seconds,
            )
            file["labels"] = clustering.labels
            _save_settings(file.create_group("settings"), self.settings)
            _save_settings(file.create_group("settings/asked"), self.asked)
            file["notes"] = json.dumps({"input": self.input_notes, "method": self.method_notes})
            file.create_group("clusters").update(vars(self.histograms), ages=clustering.ages)
            if self.mixture is not None:
                file.create_group("mixture").update(vars(self.mixture))
            for column in fields(Pass):
                file[f"passes/{column.name}"] = [getattr(each, column.name) for each in clustering.passes]
            self.codebook.save(file.create_group("items"))
            file["input/sources"] = json.dumps([source._asdict() for source in self.sources])
            file["input"].attrs["sha256"] = self.digest
            if self.truth is not None:
                self.truth.save(file.create_group("truth"))
            for number, identifier in enumerate(self.identifiers):
                identifier.save(file.create_group(f"identifiers/{number}"))
            self.execution.save(file, writing=perf_counter() - began)
            file["ranks/clusters_held"] = clustering.clusters_held
            file.attrs["n_ranks_used"] = np.count_nonzero(clustering.clusters_held)

    @classmethod
    def load(cls, path: Path, identifiers: bool = False) -> "Run":
        """Identifiers can take longer to read than all the rest, so they are left out unless asked for."""
        with open_hdf5(path, "run") as file:
            try:
                run = cls._read(file, len(file.get("identifiers", ())) if identifiers else 0)
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{path} is damaged: {error.args[0]}") from error
        if not run._is_sound():
            raise InputError(f"{path} is damaged: its labels, clusters and items do not match")
        return run

    @classmethod
    def _read(cls, file: h5py.File, n_identifiers: int) -> "Run":
        clusters, notes = _arrays(file["clusters"]), json.loads(file["notes"][()])
        passes = zip(*(file[f"passes/{column.name}"][:].tolist() for column in fields(Pass)), strict=True)
        return cls(
            asked=_load_settings(file["settings/asked"]),
            settings=_load_settings(file["settings"]),
            clustering=Clustering(
                labels=file["labels"][:],
                ages=clusters.pop("ages"),
                profit=float(file.attrs["profit"]),
                passes=[Pass(*values) for values in passes],
                converged=bool(file.attrs["converged"]),
                clusters_held=file["ranks/clusters_held"][:].tolist(),
            ),
            histograms=Histograms(**clusters),
            mixture=Mixture(**_arrays(file["mixture"])) if "mixture" in file else None,
            codebook=Codebook.load(file["items"]),
            execution=Execution.load(file),
            fit_seconds=float(file.attrs["fit_seconds"]),
            digest=file["input"].attrs["sha256"],
            sources=[Source(**source) for source in json.loads(file["input/sources"][()])],
            truth=Column.load(file["truth"]) if "truth" in file else None,
            identifiers=[Column.load(file[f"identifiers/{number}"]) for number in range(n_identifiers)],
            input_notes=notes["input"],
            method_notes=notes["method"],
        )

    def _is_sound(self) -> bool:
        """Kernels do not check bounds."""
        held = self.histograms
        return bool(
            len(held.starts) - 1 == len(held) == len(self.clustering.ages)
            and held.starts[0] == 0
            and held.starts[-1] == len(held.items) == len(held.counts)
            and (held.widths > 0).all()
            and (held.counts > 0).all()
            and ((held.items >= 0) & (held.items < len(self.codebook))).all()
            and ((self.labels >= -1) & (self.labels < len(held))).all()
        )


def _arrays(group: h5py.Group) -> dict[str, Any]:
    return {name: values[...] for name, values in group.items()}


def _save_settings(group: h5py.Group, settings: Settings) -> None:
    group.attrs.update({name: value for name, value in asdict(settings).items() if value is not None})


def _load_settings(group: h5py.Group) -> Settings:
    return Settings(**group.attrs)
