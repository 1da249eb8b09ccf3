"""The two ways in which a job fails. Each message names the cause and the fix."""


class InputError(ValueError):
    """A spec, capture, design or option cannot be used. The command line exits with 2."""


class CheckError(RuntimeError):
    """A check failed or a target was not met. The command line exits with 1."""
