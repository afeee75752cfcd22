"""The options of the commands that draw points from their sets."""

from typing import TYPE_CHECKING, Any

import click

from dasksim.cli import options as common

if TYPE_CHECKING:
    from dasksim.collection import Collection


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None or text.isdecimal():
        return text and int(text)
    if text.lower() != "all":
        raise click.BadParameter(f"{text!r} is neither 'all' nor a number of points")
    return "all"


options = common.together(
    click.option(
        "--size",
        metavar="N|all",
        callback=_size,
        help="The points to draw from a set; 'all' for sets that are not samples. "
        "[default: from the smallest set]",
    ),
    click.option(
        "--weights-are",
        type=click.Choice(["masses", "counts"]),
        help="Whether whole weights belong to single points, or count observations.",
    ),
    common.metric,
    common.measure,
    common.seed,
)


def take_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `options` from a command's keywords, and return them."""
    settings = {name: given.pop(name) for name in ("size", "metric", "measure", "seed")}
    return settings | {"weights": given.pop("weights_are") or "auto"}


def fitted(settings: dict[str, Any], sets: "Collection") -> dict[str, Any]:
    """The settings with their metric fitted to the sets, if it needs that."""
    return settings | {"metric": common.ground_metric(settings["metric"], sets)}
