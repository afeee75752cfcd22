"""The rule of a normalisation, in a form that a store can keep."""

import base64
import hashlib
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from dasksim.collection.normalizing import Normalized, Ranking, Scaling
from dasksim.core.block import Array


class Fit:
    """A rule that is fitted, or decoded from its record, when it is first needed."""

    def __init__(self, given: Normalized | Mapping[str, Any]) -> None:
        self._given = given

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.record,)  # without the sets that it was fitted to

    @cached_property
    def rule(self) -> Scaling | Ranking:
        if isinstance(given := self._given, Normalized):
            return given.rule
        if "centre" in given:
            return Scaling(np.array([given["centre"]]), np.array([given["scale"]]))
        knots, tallies = given["knots"], given["tallies"]
        return Ranking([_decoded(k, "<f8") for k in knots], [_decoded(t, "<i8") for t in tallies])

    @cached_property
    def digest(self) -> str:
        if isinstance(self._given, Mapping):
            return str(self._given["digest"])
        found = hashlib.sha256()
        for array in (array for part in self.rule for array in part):
            found.update(np.ascontiguousarray(array, "<f8").data)
        return found.hexdigest()[:32]

    @cached_property
    def record(self) -> Mapping[str, Any]:
        if isinstance(self._given, Mapping):
            return self._given
        if isinstance(rule := self.rule, Scaling):
            parts = {"centre": rule.centre[0].tolist(), "scale": rule.scale[0].tolist()}
        else:
            knots = [_encoded(each, "<f8") for each in rule.knots]
            parts = {"knots": knots, "tallies": [_encoded(each, "<i8") for each in rule.tallies]}
        return {"digest": self.digest, **parts}


def _encoded(values: Array, dtype: str) -> str:
    """First bytes first, and so on, since neighbours in a sorted table share the high ones."""
    planes = np.ascontiguousarray(values, dtype).view(np.uint8).reshape(-1, 8).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()


def _decoded(text: str, dtype: str) -> Array:
    planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(8, -1)
    return planes.T.copy().view(dtype).ravel()
