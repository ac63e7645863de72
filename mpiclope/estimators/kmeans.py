"""k-means as a scikit-learn clusterer."""

import warnings
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import InputDescription
from mpiclope.data.points import check_values
from mpiclope.estimators.base import MPIEstimator, seed_of
from mpiclope.kmeans import lloyd
from mpiclope.options.kmeans import KMeansSettings
from mpiclope.readers.formats.objects import parse_object
from mpiclope.readers.numbers import cell_numbers
from mpiclope.records.kmeans import KMeansRun

_SKLEARN_NAMES = {"max_iterations": "max_iter", "tolerance": "tol", "seed": "random_state"}
_PARAMETERS = {_SKLEARN_NAMES.get(field.name, field.name): field.name for field in fields(KMeansSettings)}


class _NotNumbers(InputError, TypeError):
    """scikit-learn's callers expect a TypeError for some such input, and a ValueError for the rest."""


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MPIEstimator):
    """Exact k-means for the rows of a numeric array or frame.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++" or array of shape (n_clusters, n_features)
    max_iter, tol, algorithm, pruning, leaf_size, random_state
        As `--iterations`, `--tolerance`, `--algorithm`, `--pruning`, `--leaf-size` and `--seed`.
    comm : mpi4py communicator, optional
        Makes `fit` collective: rank 0 supplies X, and every rank gets the result.
    local_rows : bool
        With `comm`, each rank passes its own rows, or None, and `labels_` is for those. `save` is collective.

    Attributes
    ----------
    labels_, cluster_centers_, inertia_, n_iter_
        As in scikit-learn.
    converged_, algorithm_
        Whether it stopped before `max_iter` made it, and the algorithm that ran.
    run_ : all that `save` writes.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = KMeansSettings.max_iterations,
        tol: float = KMeansSettings.tolerance,
        algorithm: str = KMeansSettings.algorithm,
        pruning: str = KMeansSettings.pruning,
        leaf_size: int = KMeansSettings.leaf_size,
        random_state: Any = KMeansSettings.seed,
        comm: Any = None,
        local_rows: bool = False,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored."""
        with self._ranks() as ranks:
            with ranks.clock.phase("read"):
                problem = self._own_problem(ranks, X)
            run = lloyd.fit(ranks, problem)
            self._adopt(run if self.local_rows else ranks.broadcast_object(run))
            self._is_spread = self.local_rows and ranks.size > 1
        if ranks.is_root and not self.run_.clustering.sizes.all():
            warnings.warn(self.run_.warnings()[-1], ConvergenceWarning, 2)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit`, and then on every rank the `transform` of rank 0's X, or with `local_rows` of its own."""
        self.fit(X)
        with self._ranks() as ranks:
            if not self.local_rows:
                return ranks.from_root(lambda: self.transform(X))
        return self.transform(X) if len(self.labels_) else np.empty((0, self._n_features_out))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre. Local, even with `comm`, as are `score` and `transform`."""
        return lloyd.predict(Ranks(), self._points(X), self._centres())[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the inertia of X."""
        return -float(np.square(lloyd.predict(Ranks(), self._points(X), self._centres())[1]).sum())

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to every centre."""
        return cdist(self._points(X), self._centres())

    @classmethod
    def load(cls, path: str | Path, comm: Any = None) -> Self:
        """From `save` or `mpiclope kmeans`. With `comm` it is collective, and only rank 0 opens the file."""
        model = cls(comm=comm)
        with model._ranks() as ranks:
            model._adopt(ranks.from_root(lambda: KMeansRun.load(Path(path))))
        settings = model.run_.settings
        return model.set_params(**{ours: getattr(settings, theirs) for ours, theirs in _PARAMETERS.items()})

    def _own_problem(self, ranks: Ranks, X: Any) -> lloyd.Problem:
        """Collective. All ranks take the settings of the first that has points."""
        if not self.local_rows:
            return ranks.keep_on_root(lambda: self._problem(X), lloyd.Problem.without_rows)
        has_points = X is not None and np.shape(X)[:1] != (0,)
        own = ranks.together(lambda: self._problem(X) if has_points else None)
        briefs = [brief for brief in ranks.allgather(own and own.without_rows()) if brief]
        if len({tuple(brief.about.axes) for brief in briefs}) != 1:
            ranks.refuse("the ranks' points differ in their columns" if briefs else "no rank has any points")
        return briefs[0]._replace(points=(own or briefs[0]).points)

    def _problem(self, X: Any) -> lloyd.Problem:
        asked = {theirs: getattr(self, ours) for ours, theirs in _PARAMETERS.items()}
        asked["seed"] = seed_of(self.random_state)
        settings = KMeansSettings(**asked)
        reader = KMeans()  # a refused X must leave this one's earlier fit as it was
        points = reader._points(X, reset=True)
        start = None
        if not isinstance(self.init, str):
            try:
                start = KMeans()._points(self.init, reset=True)
            except InputError as error:
                raise InputError(f"init: {error}") from error
        elif self.init != "k-means++":
            raise InputError(f"init must be 'k-means++' or an array of centres, not {self.init!r}")
        return lloyd.Problem(settings, points, reader._description(), start)

    def _points(self, X: Any, reset: bool = False) -> np.ndarray:
        if not reset:
            check_is_fitted(self)
        try:
            points = validate_data(self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False)
        except (TypeError, ValueError) as error:
            reason = " ".join(
                line for line in str(error).splitlines() if not line.startswith((" ", "array="))
            )
            raise _NotNumbers(f"{_place_of_text(X)}{reason}") from error
        check_values(points, self._description().axes)
        return points

    def _description(self) -> InputDescription:
        return InputDescription.of_matrix(self.n_features_in_, list(getattr(self, "feature_names_in_", ())))

    def _centres(self) -> np.ndarray:
        """Checked, since a user may have assigned to `cluster_centers_`, and kernels do not check bounds."""
        centres = np.array(self.cluster_centers_, np.float64, ndmin=2)
        if centres.shape[1:] != (self.n_features_in_,):
            raise InputError(f"cluster_centers_ must have {self.n_features_in_} columns")
        check_values(centres, self._description().axes, "centre")
        return centres

    def _adopt(self, run: KMeansRun) -> None:
        self.run_, found = run, run.clustering
        self.labels_, self.cluster_centers_ = found.labels.copy(), found.centres.copy()
        self.inertia_, self.n_iter_ = found.inertia, found.n_iterations
        self.converged_, self.algorithm_ = found.converged, found.algorithm
        self._n_features_out, self.n_features_in_ = found.centres.shape
        self.__dict__.pop("feature_names_in_", None)
        if run.input.codebook.named:
            self.feature_names_in_ = np.array(run.input.axes, object)


def _place_of_text(X: Any) -> str:
    """scikit-learn says what it could not convert, but not where."""
    try:
        columns = [] if issparse(X) else getattr(parse_object(X, "table"), "columns", [])
    except InputError:
        return ""
    try:
        for column in columns:
            cell_numbers(column)
    except InputError as error:
        return f"{error}: "
    return ""
