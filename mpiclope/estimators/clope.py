"""CLOPE as a scikit-learn clusterer."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering
from mpiclope.data.codebook import Codebook
from mpiclope.data.dataset import Dataset
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.estimators.base import MPIEstimator, seed_of
from mpiclope.estimators.incremental import extend
from mpiclope.estimators.keys import basket_keys
from mpiclope.estimators.presenting import Presenting
from mpiclope.methods import fitting
from mpiclope.options.fit import Settings
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.prediction.predict import Prediction, Predictor
from mpiclope.readers.python import check_weights, read_python
from mpiclope.records.run import Run

log = logging.getLogger(__name__)
_PASSED_ON = [field.name for field in fields(Settings) if field.name != "seed"]  # to Settings, by name
_FILE_OPTIONS = ("header", "separator", "encoding", "sheet", "decimal", "skip_rows", "header_rows")
_READ_DEFAULTS = {
    field.name: field.default for field in fields(ReadOptions) if field.name not in _FILE_OPTIONS
}


class CLOPE(Presenting, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, MPIEstimator):
    """Clusters a table of categories, baskets, or the rows of a sparse matrix.

    Parameters
    ----------
    repulsion : float in (0, 20], optional
        The higher, the tighter and the more numerous the clusters. It gives classic CLOPE. With
        None, the clusters that predict held-out rows best are returned: most often a mixture model's.
    n_clusters : int, optional
        Fit a mixture model of exactly this many.
    method, blocks, replicas, weights, polish, max_passes, distribute, window, shuffle
        As the options of `mpiclope fit`.
    random_state : int, RandomState or None
        As `--seed`. By itself it does not shuffle.
    format, truth, ignore, id, category, numeric, bins, basket, item, split, multi
    missing, missing_values, fold_case, row_weights, profile, profile_sum, item_name
        How X is read, as the options of `mpiclope fit`. A column is a name, or a number from 1.
    comm : mpi4py communicator, optional
        Makes `fit` and `partial_fit` collective: rank 0 supplies X, and every rank gets the result.
    local_rows : bool
        With `comm`, each rank passes its own rows, or None, and `labels_` is for those. `save` is collective.

    Attributes
    ----------
    labels_ : int32 array
        Each row's cluster, numbered by first appearance; -1 for a row with no item.
    n_clusters_, profit_, repulsion_, n_iter_, converged_
        What the fit found, the repulsion that it used, and its passes.
    notes_ : list of str
        What was decided from the data.
    """

    labels_: np.ndarray
    converged_: bool

    def __init__(
        self,
        repulsion: float | None = None,
        n_clusters: int | None = None,
        *,
        method: str = Settings.method,
        blocks: int | None = None,
        replicas: int | None = None,
        weights: str | None = None,
        polish: bool = False,
        max_passes: int = Settings.max_passes,
        distribute: str = Settings.distribute,
        window: int | None = None,
        shuffle: bool = False,
        random_state: Any = Settings.seed,
        format: str | None = None,
        truth: str | int | None = None,
        ignore: Any = (),
        id: Any = (),
        category: Any = (),
        numeric: Any = (),
        bins: int | None = None,
        basket: Any = None,
        item: str | int | None = None,
        split: str | None = None,
        missing: str | None = None,
        missing_values: Any = None,
        fold_case: bool | None = None,
        row_weights: str | int | None = None,
        profile: Any = (),
        profile_sum: Any = (),
        item_name: str | int | None = None,
        multi: Any = (),
        comm: Any = None,
        local_rows: bool = False,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Clusters the rows of X, forgetting any earlier fit. `y` is ignored.

        `sample_weight` is as a `row_weights` column: whole numbers are counts, and fractions survey weights.
        """
        with self._ranks() as ranks:
            settings = ranks.from_root(self._settings)
            dataset = self._read(ranks, lambda readers: self._read_first(readers, X, sample_weight))
            rows, about = JobRows.of(ranks, dataset.transactions), dataset.description
            done = fitting.fit(rows, settings, weights=dataset.row_weights)
            if ranks.size == 1:
                kept = _put_aside(rows.own)
                self._record = _Deferred(lambda: done.record(JobRows.of(Ranks(), kept()), about))
                notes = [*dataset.notes, *done.outcome.notes]
                self._publish(done.outcome.settings, done.outcome.clustering, dataset.codebook, notes)
            elif self.local_rows:
                self._adopt(done.record(rows, about))
            else:
                self._adopt(ranks.broadcast_object(done.record(rows, about, on_root=True)))
            self._is_spread = self.local_rows and ranks.size > 1
            self._keys = basket_keys(ranks, about, X, self._is_spread)
            if ranks.is_root and not self.converged_ and done.outcome.mixture is None:
                warnings.warn(
                    f"rows were still moving after max_passes={self.max_passes}", ConvergenceWarning, 2
                )
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Adds rows to the clusters, or founds new ones. Earlier rows stay put, and are not needed again.

        `labels_` is then for the rows of X. The first call is `fit`, and later ones keep its settings.
        """
        if not hasattr(self, "labels_"):
            return self.fit(X)
        if self.row_weights is not None:
            raise InputError("partial_fit counts each new row once, so it cannot go on with row_weights")
        with self._ranks() as ranks:
            dataset = self._read(ranks, lambda readers: self._read_more(X, True, readers))
            run, labels = extend(ranks, self.run_, dataset, self._is_spread)
            self._adopt(run)
            self._keys = basket_keys(ranks, dataset.description, X, self._is_spread)
        self.labels_ = labels
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's best existing cluster; -1 if it has no known item. Local, even with `comm`."""
        return self._predict(X).labels

    def score_samples(self, X: Any) -> np.ndarray:
        """What `predict` chose by: DeltaAdd, or the cluster's probability in a mixture; NaN for -1."""
        return self._predict(X).scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, clusters]: each cluster's probability, given the row."""
        dataset = self._read_more(X, grow=False)
        return self._record.predictor.probabilities(dataset)

    def transform(self, X: Any) -> np.ndarray:
        """`predict_proba`, as features for the next step of a pipeline."""
        return self.predict_proba(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows, without their unseen items. `y` is ignored."""
        dataset = self._read_more(X, grow=False)
        weights = None if sample_weight is None else _checked_weights(sample_weight)
        check_weights(weights, len(dataset))
        return float(np.average(self._record.predictor.log_likelihoods(dataset), weights=weights))

    def surprise(self, X: Any) -> np.ndarray:
        """The bits that each row's items take on average. The higher, the worse it fits any cluster."""
        return cast(np.ndarray, self._predict(X, surprise=True).surprise)

    @classmethod
    def load(cls, path: str | Path, comm: Any = None) -> Self:
        """From `save` or `mpiclope fit`. With `comm` it is collective, and only rank 0 opens the file."""
        model = cls(comm=comm)
        with model._ranks() as ranks:
            run = ranks.from_root(lambda: Run.load(Path(path), identifiers=True))
        model.set_params(
            **{name: getattr(run.asked, name) for name in _PASSED_ON}, random_state=run.asked.seed
        )
        model.set_params(**{name: getattr(run.codebook.options, name) for name in _READ_DEFAULTS})
        model._adopt(run)
        model._keys = basket_keys(Ranks(), run.input)
        return model

    @property
    def run_(self) -> Run:
        """All that `save` writes."""
        check_is_fitted(self)
        return self._record.run

    @property
    def keys_(self) -> np.ndarray:
        """In the long format, the basket that each of `labels_` is for."""
        check_is_fitted(self)
        if self._keys is None:
            raise AttributeError("keys_ is for a fit in the long format, with basket= and item=")
        return self._keys

    @property
    def item_names_(self) -> np.ndarray:
        return np.array(self.run_.codebook.item_names, object)

    @property
    def cluster_sizes_(self) -> np.ndarray:
        return self.run_.histograms.sizes.copy()

    @property
    def histograms_(self) -> csr_array:
        """[clusters, items]: how many of the cluster's rows have the item."""
        held = self.run_.histograms
        return csr_array(
            (held.counts, held.items, held.starts), (len(held), len(self.run_.codebook)), copy=True
        )

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, sparse=True, categorical=True, string=True, allow_nan=True)
        return tags

    def _settings(self) -> Settings:
        return Settings(seed=seed_of(self.random_state), **{name: getattr(self, name) for name in _PASSED_ON})

    def _read(self, ranks: Ranks, read: Callable[[Ranks], Dataset]) -> Dataset:
        """Collective. `read` takes the ranks that have rows to pass."""
        with ranks.clock.phase("read"):
            if self.local_rows:
                return read(ranks)
            return ranks.keep_on_root(lambda: read(Ranks()), lambda whole: whole.take(slice(0)))

    def _read_first(self, ranks: Ranks, X: Any, sample_weight: Any) -> Dataset:
        given = {
            name: getattr(self, name)
            for name, unset in _READ_DEFAULTS.items()
            if getattr(self, name) is not unset and getattr(self, name) is not None
        }
        options = ranks.from_root(lambda: ReadOptions(**given) if given else NO_OPTIONS)
        ranks.together(lambda: _check_shape(X))
        weights = None
        if any(ranks.allgather(sample_weight is not None)):
            if options.row_weights is not None:
                ranks.refuse("give sample_weight or row_weights, not both")
            weights = ranks.together(lambda: _checked_weights([] if sample_weight is None else sample_weight))
        dataset = read_python(X, options, ranks=ranks, row_weights=weights)
        if not any(ranks.allgather(len(dataset))):
            ranks.refuse("X has no rows")
        for note in dataset.notes if ranks.is_root else ():
            log.warning("%s", note)
        return dataset

    def _read_more(self, X: Any, grow: bool, ranks: Ranks | None = None) -> Dataset:
        codebook, ranks = self.run_.codebook, ranks or Ranks()
        ranks.together(lambda: _check_shape(X))
        try:
            return read_python(X, known=codebook, grow=grow, ranks=ranks)
        except InputError as error:
            found, expected = getattr(X, "shape", ())[1:], getattr(self, "n_features_in_", None)
            if ranks.size == 1 and expected and found and found[0] != expected and not hasattr(X, "columns"):
                message = f"X has {found[0]} features, but CLOPE is expecting {expected} features as input"
                raise InputError(message) from error
            raise

    def _predict(self, X: Any, surprise: bool = False) -> Prediction:
        dataset = self._read_more(X, grow=False)
        return self._record.predictor.predict(Ranks(), dataset, surprise)

    def _adopt(self, run: Run) -> None:
        self._record = _Deferred(lambda: run)
        self._publish(run.settings, run.clustering, run.codebook, [*run.input.notes, *run.method_notes])

    def _publish(
        self, settings: Settings, clustering: Clustering, codebook: Codebook, notes: list[str]
    ) -> None:
        self.labels_ = clustering.labels.copy()
        self.n_clusters_, self.profit_ = len(clustering.ages), clustering.profit
        self.n_iter_, self.converged_ = len(clustering.passes), clustering.converged
        self.repulsion_, self.notes_ = settings.repulsion, notes
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if width := codebook.matrix_width or len(codebook.fields):
            self.n_features_in_ = width
        if codebook.named and codebook.fields:
            self.feature_names_in_ = np.array(codebook.column_names, object)


class _Deferred:
    """A run that is put together on first use: many callers want the labels alone."""

    def __init__(self, make: Callable[[], Run]) -> None:
        self._make = make

    @cached_property
    def run(self) -> Run:
        run = self._make()
        self._make = lambda: run  # lets go of the transactions
        return run

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.run)

    def __getstate__(self) -> dict[str, Run]:
        return {"run": self.run}


def _put_aside(rows: Rows) -> Callable[[], Rows]:
    """A small copy: a sparse matrix only lends its arrays, and the caller may go on to change them."""
    if not isinstance(rows, Transactions):
        return lambda: rows
    narrow = replace(
        rows, starts=rows.starts.copy(), items=rows.items.astype(np.min_scalar_type(rows.n_items))
    )
    return lambda: replace(narrow, items=narrow.items.astype(np.int32))


def _checked_weights(sample_weight: Any) -> np.ndarray:
    weights = np.array(sample_weight, np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite, and not negative")
    return weights


def _check_shape(X: Any) -> None:
    """In the words of scikit-learn, whose users and checks look for them."""
    if isinstance(X, np.ndarray):
        if X.ndim == 1 and X.dtype.kind not in "OV":
            raise InputError("expected a 2-D array, not a 1-D one. Reshape your data to a row a record")
        if X.ndim == 2 and not X.shape[1]:
            raise InputError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
