"""The exceptions of dasksim. Each is also the builtin that fits it."""


class DasksimError(Exception):
    """Base of every error that dasksim raises on purpose."""


class InputError(DasksimError, ValueError):
    """Points, weights, files or options that cannot be used."""


class StoreError(DasksimError, OSError):
    """A store that is missing, damaged, unfinished, or not ours to write."""


class ToleranceError(DasksimError, ValueError):
    """A tolerance that cannot be proven."""


class ToleranceWarning(UserWarning):
    """A pair of a matrix that could not be proven within the tolerance, and is NaN there."""


class SolverError(DasksimError, RuntimeError):
    """A solve that could not prove its answer optimal."""
