"""Compressed files, pipes and encodings."""

import gzip
import io
import os

import pytest
from reading import as_csv, baskets, sets_of, survey
from xopen import xopen

from mpiclope.core.errors import InputError
from mpiclope.readers.files import read_files

CLEAN = as_csv(survey(2000))


def compressed(content, kind):
    file = io.BytesIO()
    with xopen(file, "wb", threads=0, format=kind) as packed:
        packed.write(content)
    return file.getvalue()


def read_from_a_pipe(content):
    ours, theirs = os.pipe()
    os.write(theirs, content)
    os.close(theirs)
    with os.fdopen(ours) as pipe, pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdin", pipe)
        return read_files(["-"])


each_compression = pytest.mark.parametrize("kind", ["gz", "bz2", "xz", "zst"])


@each_compression
def test_standard_input_may_be_compressed(kind):
    content = compressed(as_csv(baskets()).encode(), kind)
    assert sets_of(read_from_a_pipe(content)) == list(map(set, baskets()))


@each_compression
@pytest.mark.parametrize("suffix", ["", ".csv", ".gz", ".xz"])
def test_the_content_decides_the_compression_and_no_process_starts(read, monkeypatch, kind, suffix):
    monkeypatch.delattr("subprocess.Popen")
    content = as_csv(baskets()).encode()
    for saved in (content, compressed(content, kind)):
        assert sets_of(read(saved, suffix=suffix)) == list(map(set, baskets()))


@each_compression
def test_a_damaged_archive_gets_one_line(read, kind):
    whole = compressed(CLEAN.encode(), kind)
    for content in (whole[:-99], whole[:12], whole[:10] + b"\xff" * 50 + whole[60:]):
        with pytest.raises(InputError, match=r"^cannot read \S+input\d+\.csv: .+\Z"):
            read(content)


@each_compression
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_bad_byte_in_an_archive_is_named_with_its_line(read, kind, end):
    content = CLEAN.encode().replace(b"\n", end) + b"\xe9,red,S,1"
    with pytest.raises(InputError, match=r"input\d+\.csv: line 2,002 has a byte \(0xe9\).*--encoding"):
        read(compressed(content, kind))


def test_a_bad_byte_in_a_pipe_is_refused():
    for content in (b"caf\xe9,tea\n", gzip.compress(b"caf\xe9,tea\n")):
        with pytest.raises(InputError, match=r"standard input: line 1 has a byte \(0xe9\).*--encoding"):
            read_from_a_pipe(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_named_encoding_may_have_a_byte_order_mark(read, encoding):
    content = ("\ufeff" + as_csv(baskets())).encode(encoding)
    assert sets_of(read(content, encoding=encoding)) == list(map(set, baskets()))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read, encoding):
    content = as_csv(baskets()).encode(encoding)
    with pytest.raises(InputError, match=r"line \d+ has a byte .* not UTF-8.*--encoding"):
        read(content)
    assert sets_of(read(content, encoding=encoding)) == list(map(set, baskets()))
