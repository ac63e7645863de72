"""Runs the benchmarks named on the command line, or all of them, one after another."""

import subprocess
import sys

ALL = [
    "peers",
    "ranks",
    "corners",
    "size",
    "startup",
    "readers",
    "runs",
    "reports",
    "methods",
    "mixture",
    "checkpoints",
    "damage",
    "signals",
    "pairs",
    "study",
    "kmeans",
]

for name in sys.argv[1:] or ALL:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
