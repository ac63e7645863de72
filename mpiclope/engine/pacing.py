"""When to share clusters out, and how many transactions to decide at once.

Both follow from counts that all ranks know, never from a clock, so ranks agree and runs repeat.
Neither can change a label. Costs are in about nanoseconds, the unit in which probes count their effort.
"""

_FEWEST_ROWS = 10_000  # fewer are done before sharing could repay the dealing
_WORTH_SHARING = 1200  # the effort a row that the other ranks must take off the root
_ROUND, _VOTE = 150_000, 130  # what every rank spends on a round, and on each row in it
_LEAST_WINDOW, _FIRST_WINDOW, _MOST_WINDOW = 64, 512, 4096


def may_spread(n_ranks: int, n_rows: int) -> bool:
    return n_ranks > 1 and n_rows >= _FEWEST_ROWS


class Pacing:
    """Clusters start on the root, and are shared out once probing them is most of the work."""

    def __init__(self, n_ranks: int, n_rows: int, window: int | None) -> None:
        """A given `window` is kept, and always shares the clusters out."""
        self.window, self.spread = window or _FIRST_WINDOW, window is not None
        self._adapts = window is None and may_spread(n_ranks, n_rows)
        self._n_ranks, self._threshold = n_ranks, float(_WORTH_SHARING)
        self._overhead = self._loss = 0.0

    def after_window(self, n_rows: int, rounds: int, changes: int, n_clusters: int) -> None:
        """A long window has fewer rounds a row, but disturbs more clusters, which are probed again."""
        self._overhead += rounds * _ROUND + (1 + rounds) / 2 * n_rows * _VOTE
        if not self._adapts:
            return
        if rounds > 10 or changes > n_clusters / 8:
            self.window = max(self.window // 2, _LEAST_WINDOW)
        elif rounds <= 6 and changes < n_clusters / 20 and n_rows == self.window:
            self.window = min(2 * self.window, _MOST_WINDOW)

    def after_block(self, n_rows: int, effort: int, redone: int) -> None:
        """`effort` is what one rank alone would have spent on probes, and `redone` that of all replays."""
        saving = effort * (1 - 1 / self._n_ranks)
        overhead, self._overhead = self._overhead + redone / self._n_ranks, 0
        if not self._adapts or saving < _WORTH_SHARING * n_rows:
            return  # dealing anew would cost more than a cheap block can lose
        if not self.spread:
            self.spread = saving >= self._threshold * n_rows
            return
        self._loss = max(self._loss + overhead - saving, 0)
        if self._loss > 2 * effort:  # the guesses keep upsetting one another
            self.spread, self._threshold, self._loss = False, 2 * overhead / n_rows, 0
