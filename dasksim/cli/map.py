"""``dasksim map``."""

from typing import Any

import click

from dasksim.cli import cluster, figures, inputs, options, sampling


@click.command()
@click.argument("sets", nargs=-1, required=True)
@figures.options
@click.option("--matrix", is_flag=True, help="Draw the matrix beside the map.")
@sampling.options
@inputs.options
@cluster.options
@options.progress
def map(
    sets: tuple[str, ...],
    output: str,
    label: str | None,
    shape: str | None,
    overwrite: bool,
    matrix: bool,
    workers: int | None,
    scheduler: str | None,
    **given: Any,
) -> None:
    """Draw a map with a point for each of SETS, by distances corrected for sample size.

    With --size all the distances are the exact ones. A stored result is drawn as it is.

    \b
    Examples:
      dasksim map tubes/ --sheet tubes.csv --label arm --shape site -o map.png
      dasksim map out.zarr -o map.pdf
    """
    with figures.drawing_to(output, overwrite) as plot, cluster.computing_on(workers, scheduler):
        if len(sets) == 1 and _is_result(sets[0]):
            result = _stored(sets[0], given)
        else:
            result = _distances(sets, [label, shape], given)
        (plot.overview if matrix else plot.embedding)(result, by=label, shape=shape)


def _is_result(argument: str) -> bool:
    from dasksim.io.stores.location import locate
    from dasksim.io.stores.ownership import kind_of

    return inputs.is_store(argument) and kind_of(locate(argument)) == "result"


def _stored(store: str, given: dict[str, Any]) -> Any:
    import dasksim

    context, typed = click.get_current_context(), click.core.ParameterSource.COMMANDLINE
    for option in context.command.params:
        name = str(option.name)
        if name in given and name != "progress" and context.get_parameter_source(name) == typed:
            raise click.UsageError(
                f"{option.opts[0]} is for sets, but {store} is a finished result"
            )
    return dasksim.open_result(store)


def _distances(arguments: tuple[str, ...], shown: list[str | None], given: dict[str, Any]) -> Any:
    from dasksim import measures, stats
    from dasksim.api.matrix import pairwise_now
    from dasksim.core.names import match

    progress, settings = given.pop("progress"), sampling.take_settings(given)
    (sets,) = inputs.load(arguments, seed=settings["seed"], **given)
    match(filter(None, shown), ["set", *sets.labels, "counts"], "the collection", "label")
    settings = sampling.fitted(settings, sets)
    if settings["size"] != "all":
        return stats.corrected(sets, **settings, progress=progress)
    measure = measures.resolve(settings["measure"], metric=settings["metric"], variables="distance")
    return pairwise_now(sets, None, measure, progress=progress)
