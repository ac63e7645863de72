"""What an estimator needs in order to take a communicator."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.paths import Hdf5Output, check_outputs


class MPIEstimator(BaseEstimator):
    """A communicator cannot be copied: clones use the same one, and pickles leave it out."""

    comm: Any
    local_rows: bool
    run_: Any
    _is_spread = False  # whether `run_` has the labels of only this rank's rows

    def save(self, path: str | Path) -> None:
        """Writes the HDF5 file that the command would. Local, unless the fit had `local_rows`."""
        check_is_fitted(self)
        if self._is_spread and self.comm is None:
            raise InputError("this copy has only one rank's labels: call save on all ranks, with their comm")
        ranks, run = Ranks(self.comm if self._is_spread else None), self.run_
        with ranks.abort_on_failure():
            ranks.on_root(lambda: check_outputs([Hdf5Output(path, "run")], []))
            ranks.stream_to_root(run.labelled(ranks.memory), lambda blocks: run.save(Path(path), blocks))

    @contextmanager
    def _ranks(self) -> Iterator[Ranks]:
        """An error that not every rank knows of ends the job. A lone process just raises it."""
        if self.comm is not None and not hasattr(self.comm, "Allreduce"):
            raise InputError(f"comm must be an mpi4py communicator or None, not {self.comm!r}")
        ranks = Ranks(self.comm)
        with ranks.abort_on_failure():
            yield ranks

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"comm": None}

    def __sklearn_clone__(self) -> Self:
        twin = BaseEstimator.__sklearn_clone__(copy.copy(self))  # the copy has no communicator
        twin.comm = self.comm
        return twin


def seed_of(random_state: Any) -> Any:
    """A seed for scikit-learn's three kinds of `random_state`: a number, a RandomState, or None."""
    if isinstance(random_state, Integral) or not (random_state is None or hasattr(random_state, "randint")):
        return random_state  # checked with the other settings
    return check_random_state(random_state).randint(2**31 - 1)
