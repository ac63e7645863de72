"""The scalability study: `launch` starts a job for each rank count, and `measure` times fits in it."""
