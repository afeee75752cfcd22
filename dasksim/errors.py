"""The exceptions of dasksim. Each is also the builtin that fits it."""

from collections.abc import Mapping, Sequence
from typing import Any


class DasksimError(Exception):
    """Base of every error that dasksim raises on purpose."""


class InputError(DasksimError, ValueError):
    """Points, weights, files or options that cannot be used."""


class StoreError(DasksimError, OSError):
    """A store that is missing, damaged, unfinished, or not ours to write."""


class ToleranceError(DasksimError, ValueError):
    """A tolerance that cannot be proven for some pair.

    Attributes
    ----------
    finished : from a matrix, the large pairs that were proven before the refusal, each as its
        ``set``, its ``other`` and its values
    """

    finished: Sequence[Mapping[str, Any]] = ()


class SolverError(DasksimError, RuntimeError):
    """A solve that could not prove its answer optimal."""
