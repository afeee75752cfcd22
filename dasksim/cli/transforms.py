"""The transform options of every command that reads files."""

import csv
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from dasksim.cli.options import together
from dasksim.errors import InputError

if TYPE_CHECKING:
    from dasksim.collection import Collection


def _cofactors(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """The arguments of `Collection.arcsinh`, from such as ``150,CD3=500,FSC-A=none``."""
    if text is None:
        return None
    given: dict[str, float | None] = {}
    for cell in next(csv.reader([text], skipinitialspace=True)) or [""]:
        name, _, number = (part.strip() for part in cell.rpartition("="))
        if name in given:
            raise click.BadParameter(f"it gives two cofactors for {name or 'the other columns'}")
        given[name] = None if number.lower() == "none" else _positive(number)
    if list(given) == [""] and given[""]:
        return {"cofactor": given[""]}
    return ({"default": given.pop("")} if "" in given else {}) | {"cofactor": given}


def _positive(text: str) -> float:
    if not 0 < (number := click.FLOAT(text)) < math.inf:
        raise click.BadParameter(f"{text} is not a positive number")
    return float(number)


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text.lower() == "smallest":
        return text and text.lower()
    return int(click.IntRange(1)(text))


options = together(
    click.option(
        "--where",
        metavar="CONDITION",
        help="Keep the points that meet it, as in 'CD45 > 900 and FSC-A < 2e5'.",
    ),
    click.option("--drop-empty", is_flag=True, help="Leave out sets in which no point meets it."),
    click.option(
        "--arcsinh",
        metavar="COFACTOR",
        callback=_cofactors,
        help="Take arcsinh(x / COFACTOR): often 5 for mass cytometry and 150 for flow. For each "
        "column, as in 150,CD3=500,FSC-A=none.",
    ),
    click.option("--pool", metavar="LABEL", help="Join the sets that share a value of this label."),
    click.option(
        "--subsample",
        metavar="N|smallest",
        callback=_size,
        help="Keep N points of each set, or as many as the smallest has.",
    ),
    click.option(
        "--normalize",
        type=click.Choice(["linear", "mean-variance", "rank"]),
        help="Put the coordinates on one scale, fitted to the store or else the last input.",
    ),
    click.option(
        "--as-is",
        is_flag=True,
        help="Do not repeat a store's transforms on the files: they have had them.",
    ),
)


class Transforms(NamedTuple):
    """What was asked, in the order in which it is done."""

    where: str | None
    drop_empty: bool
    columns: list[str] | None
    arcsinh: dict[str, Any] | None
    pool: str | None
    subsample: Any
    normalize: str | None
    seed: int

    @property
    def gated(self) -> list[str]:
        """The columns that the condition speaks of."""
        from dasksim.collection.conditions import parse_condition

        return [] if self.where is None else parse_condition(self.where).names

    def applied(self, sets: "Collection", fitted: "Collection | None" = None) -> "Collection":
        """The sets after each transform that they have not had. ``fitted`` lends its rule."""
        from dasksim.collection.cytometry import find_columns

        def lacks(name: str, key: str, value: Any) -> bool:
            done = [step.settings[key] for step in sets.preprocessing.named(name)]
            return value is not None and value not in done

        if self.where is not None and lacks("where", "condition", self.where.strip()):
            sets = sets.where(self.where, drop_empty=self.drop_empty)
        if self.columns and find_columns(sets, self.columns) != list(range(sets.dims)):
            sets = sets.select_columns(self.columns)
        if self.arcsinh is not None:
            sets = _scaled(sets, self.arcsinh)
        if self.pool is not None and lacks("pool", "by", self.pool):
            sets = sets.pool(self.pool)
        # A store's own size stands for "smallest", which is not to change with each new file.
        sized = self.subsample == "smallest" and sets.preprocessing.named("subsample")
        if not sized and lacks("subsample", "n", self.subsample):
            sets = sets.subsample(self.subsample, seed=self.seed)
        if self.normalize is not None and lacks("normalize", "method", self.normalize):
            sets = _normalized(sets, self.normalize, fitted)
        return sets


def _scaled(sets: "Collection", arguments: dict[str, Any]) -> "Collection":
    """Never twice."""
    from dasksim.collection.cytometry import cofactors_of

    known = sets.preprocessing
    if not (done := known.named("arcsinh")):
        return sets.arcsinh(**arguments)
    had = [
        next((s.settings["cofactor"] for s in known.scales(column) if s.name == "arcsinh"), None)
        for column in sets.columns or [""] * sets.dims
    ]
    if had != cofactors_of(sets, **arguments):
        raise InputError(
            f"the store has had {done[-1]} already, and files get the same: leave --arcsinh out, "
            "or pack the store's files again with the new cofactors"
        )
    return sets


def _normalized(sets: "Collection", method: str, fitted: "Collection | None") -> "Collection":
    from dasksim.collection.preprocessing import normalized_like

    return sets.normalize(method) if fitted is None else normalized_like(sets, fitted)
