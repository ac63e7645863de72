"""What a study times. A local study and one under Slurm both take it from here."""

from dataclasses import dataclass
from typing import NamedTuple

SERIES = ("published", "strong", "weak", "command")
OWN_INPUT, COMMAND = "input", "command"


class Case(NamedTuple):
    """The first `rows` transactions of some data, and how to cluster them."""

    data: str  # a kind of generated data, OWN_INPUT, or COMMAND for the whole command on a file
    rows: int
    repulsion: float
    window: int | None = None
    distribute: str = "auto"

    @property
    def plain(self) -> "Case":
        """The same input with the default way and window, which must give the same labels."""
        return Case(self.data, self.rows, self.repulsion)

    def on(self, ranks: int) -> "Point":
        """Dealing only slows a lone rank, so a case that names a way is compared with the plain run."""
        return Point(self.plain if ranks == 1 and self.distribute != "auto" else self, ranks)


class Point(NamedTuple):
    case: Case
    ranks: int

    @property
    def is_command(self) -> bool:
        return self.case.data == COMMAND

    @property
    def name(self) -> str:
        case = self.case
        way = "" if case.distribute == "auto" else f"-by-{case.distribute}"
        return f"{case.data}-{case.rows}{way}-window-{case.window or 'auto'}-ranks-{self.ranks}"


LETTERS_REPULSION = 3.0
STRONG_INPUTS = (Case("tall", 1_000_000, 3.1), Case("census", 64_000, 3.1), Case("baskets", 48_000, 2.0))
# At a higher repulsion, groups go on splitting as rows are added, and the work for each row grows.
WEAK_INPUTS = (Case("fixed", 512_000, 2.0),)
_COMMAND_INPUT = Case("tall", 2_000_000, 3.1)


@dataclass(frozen=True)
class Grid:
    series: tuple[str, ...] = SERIES
    ranks: tuple[int, ...] = (1, 2, 4, 8, 16)  # rising from 1, which every speed-up is relative to
    repeats: int = 3
    letters: tuple[int, ...] = (1000, 2000, 3000, 4000, 5000)
    scale: float = 1.0  # of the rows of all inputs but the published
    own: Case | None = None  # the user's input, which takes their place
    own_name: str = ""
    own_digest: str = ""
    ways: tuple[str, ...] = ("rows", "clusters")  # the values of `distribute` in the strong and weak series
    strong_inputs: tuple[Case, ...] = STRONG_INPUTS
    weak_inputs: tuple[Case, ...] = WEAK_INPUTS

    def published(self) -> list[Case]:
        """A window of 1 is the published scheme: one collective for each transaction."""
        sizes = self.letters if "published" in self.series else ()
        return [Case("letters", rows, LETTERS_REPULSION, window) for window in (1, None) for rows in sizes]

    def strong(self) -> list[Case]:
        return self._each_way(self.strong_inputs) if "strong" in self.series else []

    def weak(self) -> dict[Case, list[Point]]:
        """For each input and way, the points that give every rank count the same rows for each rank."""
        return {
            case: [case._replace(rows=max(1, case.rows * n // self.ranks[-1])).on(n) for n in self.ranks]
            for case in (self._each_way(self.weak_inputs) if "weak" in self.series else [])
        }

    def command(self) -> list[Case]:
        case = self.own or _COMMAND_INPUT._replace(rows=max(1, round(_COMMAND_INPUT.rows * self.scale)))
        return [Case(COMMAND, case.rows, case.repulsion)] if "command" in self.series else []

    def points(self) -> list[Point]:
        """Each point once. Every input also runs on one rank, for its labels and its speed-up."""
        points = [
            case.on(ranks)
            for case in self.published() + self.strong() + self.command()
            for ranks in self.ranks
        ]
        for series in self.weak().values():
            points += [case.on(n) for case, ranks in series for n in (1, ranks)]
        return list(dict.fromkeys(points))

    def options(self) -> list[str]:
        """The words that ask the command for this grid."""
        words = []
        if self.own:
            words += [self.own_name, "-r", str(self.own.repulsion)]
            words += ["--window", str(self.own.window)] if self.own.window else []
            words += ["--distribute", *self.ways] if len(self.ways) == 1 else []
        for name in ("series", "ranks", "letters"):
            words += [f"--{name}", ",".join(map(str, getattr(self, name)))]
        return [*words, "--repeats", str(self.repeats), *([] if self.own else ["--scale", str(self.scale)])]

    def _each_way(self, inputs: tuple[Case, ...]) -> list[Case]:
        scaled = [case._replace(rows=max(1, round(case.rows * self.scale))) for case in inputs]
        return [
            case._replace(distribute=way)
            for case in ([self.own] if self.own else scaled)
            for way in self.ways
        ]
