"""What a study times. A local study and one under Slurm both take it from here."""

from dataclasses import dataclass
from typing import NamedTuple

SERIES = ("published", "strong", "weak")
OWN_INPUT = "input"


class Case(NamedTuple):
    """The first `rows` transactions of some data, and how to cluster them."""

    data: str  # a kind of generated data, or OWN_INPUT
    rows: int
    repulsion: float
    window: int | None = None


class Point(NamedTuple):
    case: Case
    ranks: int

    @property
    def name(self) -> str:
        case = self.case
        return f"{case.data}-{case.rows}-window-{case.window or 'auto'}-ranks-{self.ranks}"


LETTERS_REPULSION = 3.0
LARGE = (Case("census", 128_000, 3.1), Case("baskets", 96_000, 2.0))


@dataclass(frozen=True)
class Grid:
    series: tuple[str, ...] = SERIES
    ranks: tuple[int, ...] = (1, 2, 4, 8, 16)  # rising from 1, which every speed-up is relative to
    repeats: int = 3
    letters: tuple[int, ...] = (1000, 2000, 3000, 4000, 5000)
    scale: float = 1.0  # of the rows in LARGE
    own: Case | None = None  # the user's input, which takes the place of LARGE
    own_name: str = ""
    own_digest: str = ""

    def published(self) -> list[Case]:
        """A window of 1 is the published scheme: one collective for each transaction."""
        sizes = self.letters if "published" in self.series else ()
        return [Case("letters", rows, LETTERS_REPULSION, window) for window in (1, None) for rows in sizes]

    def strong(self) -> list[Case]:
        return self._large() if "strong" in self.series else []

    def weak(self) -> dict[Case, list[Point]]:
        """For each large input, the points that give every rank count the same rows for each rank."""
        return {
            case: [Point(case._replace(rows=max(1, case.rows * n // self.ranks[-1])), n) for n in self.ranks]
            for case in (self._large() if "weak" in self.series else [])
        }

    def points(self) -> list[Point]:
        """Each point once. Every case also runs on one rank, for its labels and its speed-up."""
        points = [Point(case, ranks) for case in self.published() + self.strong() for ranks in self.ranks]
        for series in self.weak().values():
            points += [Point(case, n) for case, ranks in series for n in (1, ranks)]
        return list(dict.fromkeys(points))

    def options(self) -> list[str]:
        """The words that ask the command for this grid."""
        words = []
        if self.own:
            words += [self.own_name, "-r", str(self.own.repulsion)]
            words += ["--window", str(self.own.window)] if self.own.window else []
        for name in ("series", "ranks", "letters"):
            words += [f"--{name}", ",".join(map(str, getattr(self, name)))]
        return [*words, "--repeats", str(self.repeats), *([] if self.own else ["--scale", str(self.scale)])]

    def _large(self) -> list[Case]:
        if self.own:
            return [self.own]
        return [case._replace(rows=max(1, round(case.rows * self.scale))) for case in LARGE]
