"""The failures that are expected, and so end in one line and not in a traceback."""


class Stop(Exception):
    """An orderly end before the work is done."""

    exit_code = 1
    agreed = False  # set once every rank is known to be raising it


class InputError(Stop, ValueError):
    """A path, an option or some data cannot be used. The message names the cause."""

    exit_code = 2


class Interrupted(Stop):
    """A signal asked the job to end, and its state is saved."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
