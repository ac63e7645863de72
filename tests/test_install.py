"""Installs as a newcomer would: not as root, away from the checkout, with only the declared dependencies."""

import os
import pwd
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import h5py
import pytest
from conftest import ENVIRONMENT

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted(path.name for path in (ROOT / "slurm").iterdir())
pytestmark = pytest.mark.timeout(600)


class Newcomer:
    """Has an empty home, a copy of the sources in a git repository, and a new virtual environment."""

    def __init__(self, home):
        self.home, self._identity = home, {}
        passed_on = ("PIP_", "MPIR_", "OPENBLAS_", "SSL_", "HTTP", "NO_PROXY")
        self._env = {name: value for name, value in ENVIRONMENT.items() if name.upper().startswith(passed_on)}
        self._env |= {"HOME": str(home), "PATH": f"{home}/venv/bin:{os.defpath}"}
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
            if os.path.lexists(ROOT / name):
                (home / "source" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, home / "source" / name, follow_symlinks=False)
        python = Path(sys.executable).resolve()
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            subprocess.run(["chown", "-Rh", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
            python = "/usr/bin/python3"  # root's own may lie in its private home
        self.run(f"""
            cd source && git init -q && git add -A
            git -c user.name=a -c user.email=a@localhost commit -qm a
            "{python}" -m venv ../venv
            pip install -q --no-compile build
        """)

    def run(self, script):
        words = ["bash", "-ec", script]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(words, cwd=self.home, env=self._env, text=True, **streams, **self._identity)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def do_the_main_job(self, folder):
        said = self.run(f"""
            mkdir {folder} && cd {folder}
            mpiclope generate shoppers -n 500 -o shoppers.csv
            mpiexec -n 2 mpiclope fit shoppers.csv -r 2 -o two.h5
            mpiclope fit shoppers.csv -r 2 -o bare.h5
            mpiclope report two.h5 -o two.html
            mpiclope study --copy-scripts slurm
        """)
        folder = self.home / folder
        with h5py.File(folder / "two.h5") as two, h5py.File(folder / "bare.h5") as bare:
            assert (two.attrs["n_ranks"], bare.attrs["n_ranks"]) == (2, 1)
            assert list(two["labels"]) == list(bare["labels"]) and len(two["labels"]) == 500
        assert (ROOT / "mpiclope/report/page.css").read_text().strip() in (folder / "two.html").read_text()
        for name in SCRIPTS:
            assert (folder / "slurm" / name).read_bytes() == (ROOT / "slurm" / name).read_bytes()
        assert all(os.access(folder / "slurm" / name, os.X_OK) for name in ("submit.sh", "launch.sh"))
        return said


@pytest.fixture(scope="module")
def newcomer():
    """With the wheel installed. `build` makes it from the sdist, which must then be complete too."""
    with tempfile.TemporaryDirectory() as home:  # pytest's own folders are closed to other users
        user = Newcomer(Path(home))
        user.run("""
            git clone -q source clone && python -m build --outdir dist clone && rm -rf clone
            pip install -q --no-compile "$(echo dist/*.whl)[mpich]"
        """)
        yield user


def test_the_wheel_and_the_sdist_hold_every_file_of_the_package(newcomer):
    package = [path for path in (newcomer.home / "source/mpiclope").rglob("*") if path.is_file()]
    expected = {str(path.relative_to(newcomer.home / "source")) for path in package}
    expected |= {f"mpiclope/study/slurm/{name}" for name in SCRIPTS}
    [wheel], [sdist] = newcomer.home.glob("dist/*.whl"), newcomer.home.glob("dist/*.tar.gz")
    with zipfile.ZipFile(wheel) as built, tarfile.open(sdist) as sources:
        assert {name for name in built.namelist() if ".dist-info/" not in name} == expected
        assert {member.name.partition("/")[2] for member in sources if member.isfile()} >= expected


def test_the_main_job_from_the_wheel(newcomer):
    assert newcomer.do_the_main_job("from-wheel").count("compiling kernels") == 1


def test_the_main_job_from_a_git_url(newcomer):
    newcomer.run("pip uninstall -qy mpiclope")
    newcomer.run('pip install -q "mpiclope[mpich] @ git+file://localhost$HOME/source"')
    newcomer.do_the_main_job("from-git")


def test_a_read_only_install_and_home(newcomer):
    kernel = (
        "import numpy, mpiclope.kernels.numbering as n; "
        "n.note_first_rows(numpy.int32([1, 0]), 0, firsts := numpy.full(2, 9)); print(firsts)"
    )
    said = newcomer.run(f"""
        mkdir closed && trap 'chmod -R u+w closed venv' EXIT && chmod -R a-w closed venv
        HOME=$PWD/closed python -c "{kernel}"
    """)
    assert "set NUMBA_CACHE_DIR" in said
    assert said.endswith("[1 0]\n")
