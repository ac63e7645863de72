"""What every other package builds on: errors, MPI, compiling, clocks, text and safe files."""
