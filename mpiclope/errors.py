"""The failures that are expected, and so end in one line and not in a traceback."""


class Stop(Exception):
    """An orderly end before the work is done."""

    exit_code = 1
    agreed = False  # set once every rank is known to be raising it


class InputError(Stop, ValueError):
    """A path, an option or some data cannot be used. The message names the cause."""

    exit_code = 2
