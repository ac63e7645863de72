"""Finds the files that the user's paths stand for, and whether every rank can read them."""

import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mpiclope.core.errors import InputError, refusing
from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import Source

Paths = Sequence[str | Path]
_BY_PRODUCT = re.compile(r"_(SUCCESS|(common_)?metadata|(started|committed)_\d+|temporary)|\..*")


class Files(NamedTuple):
    sources: list[Source]
    are_shared: bool  # whether they are regular files, and all ranks see the same

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.sources]


def find_files(ranks: Ranks, paths: Paths) -> Files:
    """Collective. A folder stands for the files below it. What Spark and Hadoop leave beside them is none."""
    names = ranks.from_root(lambda: expanded(paths))
    own = list(map(_identity, names))
    roots = ranks.broadcast_object(own)
    sources = [Source(name, found[0] if found else 0) for name, found in zip(names, roots, strict=True)]
    return Files(sources, all(ranks.allgather(own == roots and all(own))))


def expanded(paths: Paths) -> list[str]:
    names = []
    for path in map(str, paths):
        if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path's own test raises on a name that is too long)
            with refusing(f"cannot read {path}"):
                names += sorted(_below(Path(path)), key=_in_natural_order)
        elif len(paths) == 1 or not _BY_PRODUCT.fullmatch(Path(path).name) or Path(path).name[0] == ".":
            names.append(path)
    if names.count("-") > 1:
        raise InputError("standard input can be read only once")
    if not names:
        raise InputError(f"there is no file of data in {paths[0]}")
    return [name for name in names if (_identity(name) or (1,))[0]] or names[:1]  # a part may be empty


def _below(folder: Path) -> list[str]:
    paths = [path for path in folder.iterdir() if not _BY_PRODUCT.fullmatch(path.name)]
    return [name for path in paths for name in (_below(path) if path.is_dir() else [str(path)])]


def _in_natural_order(name: str) -> list[str | int]:
    """So that part-2 comes before part-10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def _identity(name: str) -> tuple[int, int] | None:
    """The size and time of a regular file."""
    try:
        found = Path(name).stat()
    except (OSError, ValueError):
        return None
    return (found.st_size, found.st_mtime_ns) if name != "-" and stat.S_ISREG(found.st_mode) else None


def partitions(names: list[str], wanted: Sequence[str]) -> list[dict[str, str]]:
    """Each file's values by folders such as `region=N`, for the keys that are `wanted` or that vary."""
    found = [
        dict(unquote(part).split("=", 1) for part in Path(name).parent.parts if "=" in part) for name in names
    ]
    keys = [key for key in found[0] if all(key in own for own in found)]
    keys = [key for key in keys if key in wanted or len({own[key] for own in found}) > 1]
    return [{key: own[key].replace("__HIVE_DEFAULT_PARTITION__", "") for key in keys} for own in found]
