"""The scalability study: `grid` says what to time, `launch` starts the ranks, `measure` times them."""
