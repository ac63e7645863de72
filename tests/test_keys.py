"""The tables of keys in mpiclope/records."""

import inspect
from dataclasses import dataclass

import pytest

from mpiclope.records import inputs, kmeans, run, study, sweep
from mpiclope.records.hdf5 import Keys

TABLES = {
    keys.kind.__name__: keys
    for module in (inputs, kmeans, run, study, sweep)
    for keys in vars(module).values()
    if isinstance(keys, Keys)
}
STORED_APART = {"Measurement": {"label_digests", "traffic", "execution", "environment"}}


@pytest.mark.parametrize("name", TABLES)
def test_every_field_has_a_key(name):
    stored = {*TABLES[name].fields.values(), *STORED_APART.get(name, ())}
    assert stored == set(inspect.signature(TABLES[name].kind).parameters)


def test_renaming_and_reordering_fields_changes_no_file():
    @dataclass
    class Renamed:
        n_bytes: int
        name: str

    keys, record = Keys(Renamed, "name size:n_bytes"), Renamed(7, "zoo.csv")
    assert (keys.of(record), keys.list_of(record)) == ({"name": "zoo.csv", "size": 7}, ["zoo.csv", 7])
    assert keys.build({"name": "zoo.csv", "size": 7}) == keys.from_list(["zoo.csv", 7]) == record
