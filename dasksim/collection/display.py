"""How a collection shows itself in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.utils import format_bytes

from dasksim.core.block import Array, counted
from dasksim.core.preprocessing import described

if TYPE_CHECKING:
    from dasksim.collection.core import Collection

_SHOWN = 8


def as_text(sets: "Collection") -> str:
    facts = [f"  {key + ':':<11} {value}" for key, value in _facts(sets)]
    return "\n".join([f"<{_headline(sets)}>", *facts])


def as_html(sets: "Collection") -> str:
    columns = {"set": sets.names, "points": sets.counts, **sets.labels}
    first = zip(*(values[:_SHOWN].tolist() for values in columns.values()), strict=True)
    more = [["…"] * len(columns)] * (len(sets) > _SHOWN)
    facts = [fact for fact in _facts(sets) if fact[0] not in ("names", "label")]
    return (
        f"<div><p><strong>{escape(_headline(sets))}</strong></p>"
        f"<table>{''.join(map(_row, facts))}</table>"
        f"<table>{_row(list(columns), 'th')}{''.join(map(_row, [*first, *more]))}</table></div>"
    )


def _row(cells: Sequence[Any], tag: str = "td") -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"


def _headline(sets: "Collection") -> str:
    points = counted(sets.counts.sum(), "point")
    return f"Collection: {counted(len(sets), 'set')}, {points} in {sets.dims}-D"


def _facts(sets: "Collection") -> list[tuple[str, str]]:
    source, counts = sets.source, sets.counts
    size = format_bytes(int(counts.sum()) * source.row_bytes)
    weights = "weighted" if source.weighted else "equal weights"
    facts = [("values", f"{source.meta['points'].dtype}, {weights}, {size}")]
    if len(sets):
        sizes = f"{counts.min():,} to {counted(counts.max(), 'point')}"
        facts += [
            ("sizes", f"{sizes}, median {np.median(counts):,.0f}"),
            ("names", _some(sets.names)),
        ]
    if sets.columns:
        facts.append(("columns", _some(np.array(described(sets), object), 40)))
    facts += [("transform", str(step)) for step in sets.preprocessing.steps]
    facts += [("label", f"{key} = {_some(values)}") for key, values in sets.labels.items()]
    if sets.reduction is not None:
        facts.append(("reduction", f"{dict(sets.reduction)!s:.200}"))
    if sets.location is not None:
        facts.append(("store", str(sets.location)))
    return facts


def _some(values: Array, limit: int = _SHOWN) -> str:
    return ", ".join(map(repr, values[:limit].tolist())) + ", ..." * (len(values) > limit)
