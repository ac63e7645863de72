"""What a fitted `CLOPE` shows of itself: in a notebook, as a frame and as a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpiclope.report.run.view import RunView

Names = Mapping[int, str] | str | Path | None


class Presenting:
    """Every method is local. `k` and `names` are as `-k` and `--names`; names may also be a dict by label."""

    run_: Any
    _is_spread: bool

    def summary(self, k: int | None = None, names: Names = None) -> Any:
        """A pandas frame with a row for each cluster: the table of `mpiclope export --clusters`."""
        from mpiclope.report.run.frame import clusters_table

        return clusters_table(self._view(k, names)).to_pandas()

    def report(self, path: str | Path, k: int | None = None, names: Names = None) -> None:
        """Writes the page of `mpiclope report`."""
        from mpiclope.report.page import check_page_name
        from mpiclope.report.run.page import page_of

        check_page_name(Path(path))
        page_of(self._view(k, names)).write(Path(path))

    def describe(self, top: int | None = 20, items: int = 5) -> list[dict[str, Any]]:
        """The largest clusters and the items that set each apart, as in `mpiclope show --json`."""
        from mpiclope.report.listing import Selection
        from mpiclope.report.run.summary import describe

        return describe(self._view(), Selection(top=top, items=items))["clusters"]

    @property
    def _repr_html_(self) -> Any:
        """Until it is fitted, a model looks as any of scikit-learn's does."""
        if not hasattr(self, "labels_"):
            return super()._repr_html_  # type: ignore[misc]
        from mpiclope.report.run.notebook import notebook_html

        return lambda: notebook_html(self._view())

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def _view(self, k: int | None = None, names: Names = None) -> "RunView":
        from mpiclope.records.names import GivenNames, read_names
        from mpiclope.report.run.view import RunView

        # One rank's classes and profiles would be taken for those of all rows.
        run = self.run_.without_rows() if self._is_spread else self.run_
        if isinstance(names, str | Path):
            return RunView(run, k, read_names(Path(names)))
        return RunView(run, k, None if names is None else GivenNames(dict(names)))
