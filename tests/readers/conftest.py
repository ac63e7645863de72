import itertools

import pytest

from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Writes text or bytes to a new file."""
    folder, numbers = tmp_path_factory.mktemp("inputs"), itertools.count()

    def save(content, suffix=".csv"):
        path = folder / f"input{next(numbers)}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(saved):
    """Reads each content as a file of one input."""

    def read(*contents, suffix=".csv", known=None, grow=False, **options):
        paths = [saved(content, suffix) for content in contents]
        return read_files(paths, ReadOptions(**options), known=known, grow=grow)

    return read
