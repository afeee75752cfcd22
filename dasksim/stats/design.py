"""The linear model of a test between groups, and the permutations that it allows."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import gammaln

from dasksim.api.results import label_values
from dasksim.core.block import Array, counted, title
from dasksim.errors import InputError

_FORCED = re.compile(r"(factor|linear)\((.+)\)")
# Sets are permuted only within a covariate's levels while that leaves this many arrangements.
_ENOUGH_ARRANGEMENTS = 1000
# A direction of a model that is shorter than this, beside columns of length 1, is rounding.
_NEGLIGIBLE = 1e-7


class Term(NamedTuple):
    """One label in a model: each set's level, and the columns that stand for it."""

    name: str
    levels: Array
    columns: Array
    is_factor: bool

    def __str__(self) -> str:
        kind = counted(self.levels.max() + 1, "level") if self.is_factor else "linear"
        return f"{self.name} ({kind})"


@dataclass(frozen=True)
class Design:
    """What is tested, after what, and which sets may change places.

    Attributes
    ----------
    nuisance : (sets, p) orthonormal basis of the mean and the covariates
    effect : (sets, df) orthonormal basis of what the groups add to that
    blocks : (sets,) codes; sets are permuted only within one
    exact : whether permutations leave the covariates as they are
    text : the model in words
    """

    nuisance: Array
    effect: Array
    blocks: Array
    exact: bool
    text: str

    @classmethod
    def of(
        cls, labels: Mapping[str, Array], names: Array, by: Any, adjust: Any, strata: Any
    ) -> "Design":
        """The model that a user's options describe, unless it can test nothing."""
        group = _term(by, "by", labels, names)
        covariates = [_term(each, "adjust", labels, names) for each in _each(adjust, labels, names)]
        layers = [_term(each, "strata", labels, names) for each in _each(strata, labels, names)]
        nuisance = _basis(np.hstack([np.ones((len(names), 1)), *(c.columns for c in covariates)]))
        effect = _basis(group.columns, nuisance)
        _check_model(group, covariates, effect.shape[1], len(names) - nuisance.shape[1])
        blocks, exact = _blocks(group, covariates, layers)
        text = str(group)
        text += f", adjusted for {', '.join(map(str, covariates))}" * bool(covariates)
        text += f", permuted within {', '.join(layer.name for layer in layers)}" * bool(layers)
        return cls(nuisance, effect, blocks, exact, text)

    @property
    def df(self) -> tuple[int, int]:
        """The degrees of freedom of the groups, and of the residual."""
        count, df = self.effect.shape
        return df, count - df - self.nuisance.shape[1]

    def permuted(self, count: int, batch: int, seed: int) -> Iterator[Array]:
        """Batches of (permutations, sets, df) bases, as if the groups had been dealt again.

        What is permuted is the groups' residual on the covariates, which is then fitted beside
        them again (Smith's procedure). Freedman and Lane's would permute the residual distances;
        but those hold the sampling floor, whose permuted remains drown any effect.
        """
        rng, places = np.random.default_rng(seed), np.argsort(self.blocks, kind="stable")
        for start in range(0, count, batch):
            keys = self.blocks + rng.random((min(batch, count - start), len(places)))
            orders = np.empty(keys.shape, np.int64)
            orders[:, places] = np.argsort(keys, axis=1)
            effects = self.effect[orders]
            yield effects if self.exact else self._refitted(effects)

    def _refitted(self, effects: Array) -> Array:
        effects = effects - self.nuisance @ (self.nuisance.T @ effects)
        squares, axes = np.linalg.eigh(effects.swapaxes(1, 2) @ effects)
        scales = np.where(squares > _NEGLIGIBLE**2, squares, np.inf) ** -0.5
        refitted: Array = effects @ (axes * scales[:, None])
        return refitted


def _each(given: Any, labels: Mapping[str, Array], names: Array) -> list[Any]:
    """The terms in an option, which holds none, one or several."""
    if isinstance(given, pd.DataFrame):
        return [column for _, column in given.items()]
    if not isinstance(given, list | tuple):
        return [] if given is None else [given]
    are_values = len(given) == len(names) and all(map(np.isscalar, given))
    return [given] if are_values and not set(given) <= set(labels) else list(given)


def _term(given: Any, option: str, labels: Mapping[str, Array], names: Array) -> Term:
    kind = "auto" if option == "adjust" else "factor"
    if isinstance(given, str) and given not in labels and (forced := _FORCED.fullmatch(given)):
        kind, given = forced[1] if option != "strata" else kind, forced[2].strip()
    name = given if isinstance(given, str) else str(getattr(given, "name", None) or option)
    values = pd.Series(label_values(given, labels, names, option)).infer_objects()
    if (missing := (values.isna() | values.isin(["", np.inf, -np.inf])).to_numpy()).any():
        raise InputError(
            f"{title(names[missing.argmax()])} has no value of {name!r}; "
            "give it one, or leave that set out"
        )
    levels, distinct = pd.factorize(values)
    is_number = values.dtype.kind in "iuf"
    if kind == "linear" and not is_number:
        raise InputError(f"{name!r} cannot be linear: its values are not all numbers")
    # Codes such as batch 1, 2, 3 must not be fitted by a line. Levels also cover a line.
    is_code = not is_number or (not (values % 1).any() and 2 * len(distinct) <= len(values))
    if kind == "factor" or (kind == "auto" and is_code):
        return Term(name, levels, (levels[:, None] == np.arange(len(distinct))) * 1.0, True)
    line = (values - values.min()).to_numpy(float)
    return Term(name, levels, (line - line.mean())[:, None] / (line.max() or 1), False)


def _basis(columns: Array, beyond: Array | None = None) -> Array:
    """An orthonormal basis of what some columns span, outside the span of another basis."""
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), _NEGLIGIBLE)
    if beyond is not None:
        columns = columns - beyond @ (beyond.T @ columns)
    longest = np.linalg.norm(columns, 2)
    basis: Array = orth(columns, _NEGLIGIBLE / longest) if longest > _NEGLIGIBLE else columns[:, :0]
    return basis


def _check_model(group: Term, covariates: list[Term], df: int, free: int) -> None:
    adjusted = " and ".join(map(str, covariates))
    if not group.levels.any():
        raise InputError(f"all the sets have the same {group.name!r}: there is nothing to compare")
    if not df:
        raise InputError(
            f"{group.name!r} is confounded with {adjusted}: the one gives the other, so no test "
            "can tell their effects apart. It needs sets of different groups at the same "
            "values of the covariates"
        )
    if df >= free:
        number = f"; for a trend in a number, write 'linear({group.name})'" * (not covariates)
        raise InputError(
            f"{len(group.levels):,} sets are too few for {group}{' and ' * bool(covariates)}"
            f"{adjusted}: no variation is left to compare the groups with. Each group should "
            f"have several sets{number}. For two single sets, see two_sample_test"
        )


def _blocks(group: Term, covariates: list[Term], strata: list[Term]) -> tuple[Array, bool]:
    """The strata, cut further by each factor that leaves enough to permute; and if all did."""
    blocks, exact = np.zeros(len(group.levels), np.int64), True
    for layer in strata:
        blocks = _crossed(blocks, layer.levels)
    if _log_arrangements(group.levels, blocks) < math.log(1.5):
        within = " and ".join(repr(layer.name) for layer in strata)
        raise InputError(
            f"{group.name!r} is confounded with the strata: it never varies within {within}, so "
            "nothing can be permuted. If such sets are replicates, pool them, as in "
            f"sets.pool({strata[0].name!r}), and test without strata"
        )
    for covariate in covariates:
        finer = _crossed(blocks, covariate.levels)
        enough = _log_arrangements(group.levels, finer) >= math.log(_ENOUGH_ARRANGEMENTS)
        if finer.max() == blocks.max() or (covariate.is_factor and enough):
            blocks = finer
        else:
            exact = False
    return blocks, exact


def _crossed(first: Array, second: Array) -> Array:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _log_arrangements(levels: Array, blocks: Array) -> float:
    sizes, cells = np.bincount(blocks), np.bincount(_crossed(blocks, levels))
    return float(gammaln(sizes + 1).sum() - gammaln(cells + 1).sum())
