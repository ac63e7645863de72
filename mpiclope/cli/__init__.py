"""The `mpiclope` command: one module for each subcommand."""
