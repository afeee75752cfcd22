"""Hyperclustering a collection on the workers, so that only summaries travel."""

import uuid
from typing import Any

from dask.task_spec import TaskRef

from dasksim.cells.survey import smallest_part
from dasksim.core.block import Block, title
from dasksim.core.source import Graph, Source, join_blocks, runs
from dasksim.engine.passes import Calls, part_nodes
from dasksim.engine.progress import Progress, Work
from dasksim.engine.run import run
from dasksim.hyperclusters import clusters
from dasksim.hyperclusters.codebook import Recipe

# Small sets are reduced at most this many to a task.
_MOST_SETS = 256


def reduce_all(recipe: Recipe, source: Source, *, progress: bool) -> Block:
    """The hyperclusters of every set, in order and with no names."""
    tasks: Graph = {}
    results = _plan(Calls(tasks, uuid.uuid4().hex), recipe, source)
    offsets, blocks = source.offsets, {}
    work = {
        result.key: Work(len(sets), float(offsets[sets.stop] - offsets[sets.start]))
        for sets, result in results.items()
    }
    with Progress(Work(len(source), float(offsets[-1])), show=progress, unit="sets") as bar:

        def receive(key: Any, block: Block) -> None:
            blocks[key] = block
            bar.advance(work[key])

        run(tasks, list(work), receive)
    return join_blocks([blocks[key] for key in work])


def _plan(call: Calls, recipe: Recipe, source: Source) -> dict[range, TaskRef]:
    """A task for each run of small sets, and passes over the parts of each large one."""
    dims, most = source.dims, smallest_part(source.dims)
    groups = [
        sets[start : start + _MOST_SETS]
        for sets in runs(source.offsets, most, 0, len(source))
        for start in range(0, len(sets), _MOST_SETS)
    ]
    large = {
        sets: (part_nodes(call.tasks, source, sets.start), title(source.names[sets.start]))
        for sets in groups
        if source.counts[sets.start] > most
    }
    small = {}
    for sets in (each for each in groups if each not in large):
        small[sets], needed = source.load(sets.start, sets.stop)
        call.tasks.update(needed)

    book, results = None, {}
    if recipe.shared:
        fraction = recipe.fraction(int(source.offsets[-1]), dims)
        surveys = {
            sets: clusters.survey_set(call, recipe, large[sets][0], fraction, large[sets][1])
            if sets in large
            else call(clusters.survey_sets, recipe, small[sets], fraction)
            for sets in groups
        }
        book = call(clusters.fit_codebook, recipe, list(surveys.values()), fraction >= 1)
    for sets in groups:
        if sets in small:
            results[sets] = call(clusters.reduce_sets, recipe, small[sets], book)
        elif recipe.shared:
            results[sets] = clusters.summarise_set(
                call, recipe, large[sets][0], surveys[sets], book
            )
        else:
            fraction = recipe.fraction(int(source.counts[sets.start]), dims)
            results[sets] = clusters.reduce_set(
                call, recipe, large[sets][0], fraction, large[sets][1]
            )
    return results
