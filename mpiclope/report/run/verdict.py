"""What a run found and how far to trust it, in sentences for someone who has never heard of CLOPE."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from mpiclope.core.text import amount, counted, shorten
from mpiclope.data.quality import FEWEST_ROWS, Balance
from mpiclope.data.repeats import repeats_sentence
from mpiclope.report.run.profiles import Profile
from mpiclope.report.run.view import RunView
from mpiclope.report.table import fine_percent, measure, percent

# These are judgements, and were not fitted to any data.
FAINT = 0.5  # bits a row: with a smaller gain, a row says little about which cluster it is from
FIRM, LOOSE = 0.75, 0.5  # stabilities
_MOST_ADVISED = 64  # clusters
_IN_A_REFIT = {
    "firm": ("keeps nearly the same members", "keep nearly the same members"),
    "fair": ("keeps most members", "keep most members"),
    "loose": ("comes out quite different", "come out quite different"),
}


def firmness(stability: float) -> str:
    """By the figure as it is shown, so that 0.749 does not read `fair 0.75`."""
    figure = round(stability, 2)
    return "firm" if figure >= FIRM else "fair" if figure >= LOOSE else "loose"


def has_no_groups(view: RunView) -> bool:
    """Whether the fit was tested, and no number of clusters passed."""
    tree = view.fitted.tree
    return tree is not None and not any(tree.gain(count + 1).is_clear for count in range(len(tree)))


def found(view: RunView) -> str:
    run, row = view.run, view.words.row
    n_rows = None if view.n_rows is None else view.n_rows - int(np.count_nonzero(run.labels < 0))
    weight = f", with a total weight of {amount(view.contrasts.rows)}," * view.is_weighted
    subject = f"The {row}s{weight}" if n_rows is None else f"{counted(n_rows, row)}{weight}"
    if has_no_groups(view):
        divided = f"{'was' if n_rows == 1 else 'were'} divided into {run.n_clusters:,} clusters as asked"
        together = f"The {subject.removeprefix('The ').rstrip(',')} stay together."
        return f"{subject} {divided}." if run.n_clusters > 1 else together
    return f"{subject} fall{'s' * (n_rows == 1)} into {counted(run.n_clusters, 'cluster')}."


def warnings(view: RunView) -> Iterator[str]:
    """What makes the result weak, the gravest first."""
    run, rows = view.run, f"{view.words.row}s"
    if has_no_groups(view):
        yield (
            f"No groups were found. No division of the {rows} holds for others that it was not fitted to."
            + " These clusters are arbitrary: do not act on them." * (run.n_clusters > 1)
        )
        return
    if view.fitted.tree is not None and run.n_clusters > 1:
        gain, best = view.fitted.tree.gain(run.n_clusters), view.fitted.tree.gains.argmax() + 1
        if not gain.is_clear:
            yield f"These clusters do not hold for {rows} that they were not fitted to. Try -k {best}."
        elif gain.bits < FAINT:
            yield f"The clusters are faint: they overlap so much that many {rows} fit another about as well."
    if view.stability is not None and (loose := _share(view, view.stability.round(2) < LOOSE)) >= 0.5:
        yield (
            f"The clusters are unstable: {percent(loose)} of the {rows} are in ones that come out "
            f"differently when the fit is repeated.{_steadier(view)}"
        )
    if run.mixture is None:
        yield from _repulsion_warnings(view, rows)


def _repulsion_warnings(view: RunView, rows: str) -> Iterator[str]:
    run = view.run
    if not run.clustering.converged:
        yield f"The run reached --max-passes while {rows} were still moving."
    if run.settings.n_clusters is None and run.n_clusters:
        advice = " Leave out -r to have it chosen." if run.asked.repulsion else ""
        largest, scattered = Balance.of(view.contrasts.sizes)
        if largest >= 0.8:
            yield f"One cluster holds {percent(largest)} of the {rows}; a higher r splits it.{advice}"
        if scattered >= 0.5:
            yield (
                f"{percent(scattered)} of the {rows} are in clusters of fewer than {FEWEST_ROWS}; "
                f"a lower r or -k gives larger ones.{advice}"
            )


def trust(view: RunView) -> Iterator[str]:
    """How the clusters were made and tested."""
    run, rows = view.run, f"{view.words.row}s"
    if run.n_clusters > 1 and run.tree is not None and run.tree.gain(run.n_clusters).is_clear:
        yield f"As a whole the clusters are more than chance: they also hold for {rows} kept out of the fit."
        assert view.stability is not None
        yield _stability(view.stability)
    elif run.tree is None and run.mixture is None and run.asked.repulsion:
        yield (
            f"These clusters were not tested against chance: a fit with -r divides even random {rows}. "
            "One without it tests its result."
        )
    if run.n_clusters < view.fitted.n_clusters:
        assert view.fitted.tree is not None
        kept = view.fitted.tree.kept(run.n_clusters)
        keeps = f", and keep {percent(kept)} of what the best number of clusters explains" if kept > 0 else ""
        yield f"They are the fit's {view.fitted.n_clusters:,} clusters, merged{keeps}."
    if run.mixture is not None and run.n_clusters > 1:
        yield f"A mixture model made the clusters: each {view.words.row} is in its likeliest one."
    if run.repeated_columns:
        yield repeats_sentence(run.repeated_columns)


def fewer_clusters(view: RunView) -> str:
    """The least numbers of clusters that keep half, three quarters and nine tenths of the best score."""
    tree = view.fitted.tree
    if tree is None or has_no_groups(view):
        return ""
    counts = {int(np.argmax(tree.gains >= share * tree.gains.max())) + 1 for share in (0.5, 0.75, 0.9)}
    keeps = [f"{percent(tree.kept(k))} with {k:,}" for k in sorted(counts) if k < view.run.n_clusters]
    return f"Fewer clusters keep part of the best score: {', '.join(keeps)}." if keeps else ""


def _stability(stability: np.ndarray) -> str:
    counts = Counter(map(firmness, stability.tolist()))
    if len(counts) == 1:
        (word,) = counts
        return f"When the fit is repeated, they all {_IN_A_REFIT[word][1]} ({word})."
    parts = [
        f"{counts[word]:,} {one if counts[word] == 1 else several} ({word})"
        for word, (one, several) in _IN_A_REFIT.items()
        if counts[word]
    ]
    return f"When the fit is repeated, {', '.join(parts[:-1])} and {parts[-1]}."


def _steadier(view: RunView) -> str:
    """Advice on the finest coarser level at which three quarters of the rows are in clusters that hold."""
    tree = view.run.tree
    assert tree is not None
    for k in range(min(len(tree) - 1, _MOST_ADVISED), 1, -1):
        if _share(view, tree.above(k).stability[tree.cut(k)].round(2) < LOOSE) < 0.25:
            return f" Merged into {k}, with -k {k}, they are steadier."
    return ""


def _share(view: RunView, clusters: np.ndarray) -> float:
    return float(view.contrasts.sizes[clusters].sum() / view.contrasts.rows)


def findings(view: RunView) -> Iterator[str]:
    """For each profile, the clusters that are most surely above and below the whole."""
    for profile in view.profiles if view.run.n_clusters > 1 else ():
        figure = profile.telling[0]
        (lows, highs), sides = (ends[:, figure] for ends in profile.intervals), profile.sides[:, figure]
        extremes = []
        for verb, side, surest in ("rises", 1, lows), ("falls", -1, -highs):
            if (sides == side).any():
                cluster = int(np.where(sides == side, surest, -np.inf).argmax())
                (name,) = view.names([cluster])
                extremes.append(f"{verb} to {_said(profile, cluster, figure)} in cluster {cluster} ({name})")
        whole = f"{'is' if profile.values else 'averages'} {_said(profile, -1, figure)} overall."
        rest = f"It {', and '.join(extremes)}." if extremes else "No cluster clearly differs from that."
        yield f"{shorten(profile.headings[figure], 60)} {whole} {rest}"
    for column in view.run.input.profiles:
        if all(column.name != profile.column for profile in view.profiles):
            yield f"{shorten(column.name, 60)} has no value in any clustered {view.words.row}."


def _said(profile: Profile, line: int, figure: int) -> str:
    return (fine_percent if profile.values else measure)(profile.figures[line, figure])
