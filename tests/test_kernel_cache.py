"""The cache never gives stale or wrong code, and is never a reason to fail."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mpiclope

# A kernel, a step in another file, and a tuple's method in a third that neither imports.
SOURCES = {
    "step": "from mpiclope.core.jit import inline\n@inline\ndef scaled(x): return 2 * x",
    "box": "from typing import NamedTuple\nclass Box(NamedTuple):\n x: float\n def held(self): return self.x",
    "top": """
from mpiclope.core.jit import kernel, method
from mpiclope.step import scaled
held = method("held")
@kernel
def run(box): return scaled(held(box))
""",
}
CALL = """
import logging, sys
from mpiclope.top import run
from mpiclope.box import Box
logging.basicConfig(level=logging.INFO)
print(*(run(Box(eval(word))) for word in sys.argv[1:]))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "one/mpiclope"
    shutil.copytree(Path(mpiclope.__file__).parent / "core", folder / "core")
    shutil.copy(mpiclope.__file__, folder)
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    return folder


@pytest.fixture
def call(python, package, tmp_path):
    """What the kernel returns for these values, and what was said."""

    def run(*values, package=package, **options):
        env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        done = python("-c", CALL, *values, cwd=package.parent, env=env, **options)
        return done.stdout.strip(), done.stderr

    return run


def test_code_is_reused_from_any_checkout_until_something_that_it_calls_changes(call, package, tmp_path):
    assert "compiling" in call(3)[1]
    copy = shutil.copytree(package, tmp_path / "two/mpiclope", copy_function=shutil.copy)
    assert call(3, package=copy) == ("6", "")
    (copy / "step.py").write_text(SOURCES["step"].replace("2 * x", "3 * x"))
    assert call(3, package=copy)[0] == "9"
    (copy / "box.py").write_text(SOURCES["box"].replace("return self.x", "return -self.x"))
    assert call(3, package=copy)[0] == "-9"
    assert call(3) == ("6", "")


def test_work_that_may_only_load_kernels_is_given_up_at_one_that_is_not_cached(
    call, python, package, tmp_path
):
    call(3)
    script = """
from mpiclope.core.kernel_cache import runs_from_cache
from mpiclope.top import run
from mpiclope.box import Box
print(runs_from_cache(lambda: run(Box(3))), runs_from_cache(lambda: run(Box(1.5))), run(Box(1.5)))
"""
    done = python("-c", script, cwd=package.parent, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})
    assert done.stdout.split() == ["True", "False", "3.0"]


def test_jobs_that_compile_at_once_keep_their_code_apart_and_damage_only_costs_a_compile(call, tmp_path):
    with ThreadPoolExecutor() as pool:
        assert [result for result, _ in pool.map(call, [3, 1.5])] == ["6", "3.0"]
    assert call(3, 1.5) == ("6 3.0", "")
    first, second = (tmp_path / "cache").rglob("*.run-*")
    one, other = first.read_bytes(), second.read_bytes()
    for damaged in (other, one), (b"", other[:5000] + bytes(512) + other[5512:]):
        first.write_bytes(damaged[0])
        second.write_bytes(damaged[1])
        assert call(3, 1.5)[0] == "6 3.0"
    assert call(3, 1.5) == ("6 3.0", "")


def test_a_full_quota_is_one_warning(call, tmp_path):
    result, said = call(3, 1.5, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert (result, said.count("set NUMBA_CACHE_DIR")) == ("6 3.0", 1)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_compile_runs_every_step_and_leaves_the_folder_empty(mpiclope, tmp_path):
    assert "the kernels are in" in mpiclope("compile", cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())
