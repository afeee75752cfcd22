"""Hyperclustering a collection on the workers, so that only summaries travel."""

from dask.task_spec import TaskRef

from dasksim.cells.passes import part_nodes
from dasksim.cells.survey import smallest_part
from dasksim.core.block import title
from dasksim.core.graph import TaskGraph
from dasksim.core.ranges import runs
from dasksim.core.source import Source
from dasksim.hyperclusters import clusters
from dasksim.hyperclusters.codebook import Recipe
from dasksim.intervals.policy import is_resident

# Small sets are reduced at most this many to a task.
_MOST_SETS = 256


def add_reduction(graph: TaskGraph, recipe: Recipe, source: Source) -> dict[range, TaskRef]:
    """A block of hyperclusters for each run of small sets, and for each large set, in order."""
    call, dims, most = graph.call, source.dims, smallest_part(source.dims)
    groups = [
        sets[start : start + _MOST_SETS]
        for sets in runs(source.offsets, most, 0, len(source))
        for start in range(0, len(sets), _MOST_SETS)
    ]
    large, small = {}, {}
    for sets in groups:
        if (count := int(source.counts[sets.start])) > most:
            parts = part_nodes(graph, source, sets.start, resident=is_resident(count, dims))
            large[sets] = parts, title(source.names[sets.start])
        else:
            small[sets] = graph.read(source, sets)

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
