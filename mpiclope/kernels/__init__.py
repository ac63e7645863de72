"""CLOPE's numba kernels. They work on arrays, and know nothing of MPI, files or the terminal."""
