"""Benchmarks. Each module prints one table of docs/benchmarks.md."""
