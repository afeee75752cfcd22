"""A collection's record of its preprocessing: storing it, and repeating it on other sets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dasksim.collection.fits import Fit
from dasksim.collection.normalizing import Normalized
from dasksim.collection.views import reordered
from dasksim.core.preprocessing import (
    WAY_FORWARD,
    Panel,
    Preprocessing,
    Step,
    differently_treated,
    marker_order,
)
from dasksim.errors import InputError, StoreError

if TYPE_CHECKING:
    from dasksim.collection.core import Collection

_TITLES = ("the new collection", "the reference")


def as_record(sets: "Collection") -> dict[str, Any] | None:
    """What a store keeps; None if nothing is known."""
    known, origin = sets.preprocessing, sets.preprocessing.origin
    if not known.is_known:
        return None
    steps = [
        {"name": name, "settings": dict(settings), **({"fit": fit.record} if fit else {})}
        for name, settings, fit in known.steps
    ]
    return {
        "markers": dict(known.markers),
        "reading": None if known.reading is None else dict(known.reading),
        "origin": origin
        and {
            "dims": origin.dims,
            "columns": origin.columns and list(origin.columns),
            "markers": dict(origin.preprocessing.markers),
        },
        "steps": steps,
    }


def from_record(record: Mapping[str, Any] | None) -> Preprocessing:
    if record is None:
        return Preprocessing(stored=0)
    try:
        steps = tuple(
            Step(step["name"], step["settings"], Fit(step["fit"]) if "fit" in step else None)
            for step in record["steps"]
        )
        if origin := record["origin"]:
            markers = Preprocessing(markers=origin["markers"])
            origin = Panel(origin["dims"], origin["columns"] and tuple(origin["columns"]), markers)
        return Preprocessing(steps, record["markers"], record["reading"], origin, len(steps))
    except (KeyError, TypeError) as error:
        raise StoreError(f"the store's record of its preprocessing is damaged: {error!r}") from None


def prepared_like(sets: "Collection", other: "Collection", *, apply: bool = True) -> "Collection":
    """Give these sets the columns and the transforms that another collection was given.

    Columns are matched by marker or name. A normalisation keeps the rule that was fitted to
    ``other``. The first steps may have been taken already; compensation has to be, by `read`.

    Parameters
    ----------
    other : Collection
        Usually a store, which these sets are to be compared with or appended to.
    apply : bool
        False changes no value, and declares that the sets were treated like ``other``.

    Examples
    --------
    >>> import dasksim
    >>> known = dasksim.from_arrays([[0, 10], [40]]).normalize("linear")
    >>> dasksim.from_arrays([[20]]).prepared_like(known)[0].points
    array([[0.5]])
    """
    if not isinstance(other, type(sets)):
        raise InputError(f"prepared_like takes a collection, such as a store; not {other!r:.60}")
    mine, theirs = sets.preprocessing, other.preprocessing
    if not apply:
        sets = _arranged(sets, Panel.of(other), theirs, spare=False)
        return replace(sets, preprocessing=replace(theirs, stored=mine.stored))
    done = len(mine.steps)
    if done > len(theirs.steps) or not all(map(Step.same_as, mine.steps, theirs.steps)):
        raise differently_treated(mine, theirs, _TITLES)
    before = _after(theirs.origin, theirs.steps[:done]) if theirs.origin else Panel.of(other)
    sets = _arranged(sets, before, theirs, spare="columns" in (theirs.reading or ()))
    for step in theirs.steps[done:]:
        sets = repeated(sets, step)
    return sets


def normalized_like(sets: "Collection", other: "Collection") -> "Collection":
    """The sets after the last normalisation of ``other``, which has the same coordinates."""
    order = marker_order(sets, other, _TITLES)
    if order is not None:
        names = sets.columns or ()
        sets = sets.select_columns([names[place] for place in order])
    return repeated(sets, other.preprocessing.named("normalize")[-1])


def repeated(sets: "Collection", step: Step) -> "Collection":
    """The sets after a step of another collection's, whose coordinates they have."""
    name, settings, fit = step
    if name == "compensate":
        raise InputError("the reference is compensated: read these with compensate=True")
    if name == "pool" and settings["by"] not in sets.labels:
        return sets
    if fit is not None:
        return sets._derived(
            step, Normalized(sets.source, settings["method"], fit.rule, fit.digest)
        )
    if name not in ("arcsinh", "normalize", "pool", "select_columns", "subsample", "where"):
        raise InputError(
            f"the reference went through {name}, which is not recorded well enough to be "
            f"repeated, so do the same to these sets yourself. {WAY_FORWARD}"
        )
    changed: Collection = getattr(sets, name)(**settings)
    return changed


def _arranged(sets: "Collection", panel: Panel, theirs: Preprocessing, spare: bool) -> "Collection":
    """The sets with the coordinates of ``panel``, in its order and under its names."""
    target = panel._replace(preprocessing=replace(panel.preprocessing, reading=theirs.reading))
    order = marker_order(sets, target, _TITLES, spare=spare)
    if order is not None:
        sets = replace(sets, source=reordered(sets.source, order), location=None)
    known = replace(sets.preprocessing, markers=panel.preprocessing.markers, origin=theirs.origin)
    return replace(sets, _columns=panel.columns, preprocessing=known)


def _after(panel: Panel, steps: tuple[Step, ...]) -> Panel:
    """The coordinates that some steps leave."""
    for step in steps:
        if step.name == "map":
            raise InputError(f"what map did to each collection is not recorded. {WAY_FORWARD}")
        if step.name == "select_columns":
            names = panel.columns or [str(column) for column in range(panel.dims)]
            panel = panel.taken([names.index(name) for name in step.settings["columns"]])
    return panel
