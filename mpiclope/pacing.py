"""When to share clusters out, and how many transactions to decide at once.

Both follow from counts that all ranks know, never from a clock, so ranks agree and runs repeat.
Neither can change a label.
"""

_LEAST_WINDOW, _MOST_WINDOW = 64, 16384
_WORTH_SHARING = 600


class Pacing:
    def __init__(self, n_ranks: int, window: int | None) -> None:
        self._n_ranks, self._fixed = n_ranks, window is not None
        self.window = window or 512
        self.shared = self._fixed

    def after_window(self, n_rows: int, rounds: int, changes: int, n_clusters: int) -> None:
        if self._fixed:
            return
        if rounds > 8 or changes > n_clusters / 4:
            self.window = max(self.window // 2, _LEAST_WINDOW)
        elif rounds <= 5 and changes < n_clusters / 8 and n_rows == self.window:
            self.window = min(2 * self.window, _MOST_WINDOW)

    def after_block(self, n_rows: int, work: int) -> None:
        if self._n_ranks > 1 and work > _WORTH_SHARING * n_rows:
            self.shared = True
