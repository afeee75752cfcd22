import time
import weakref

import dask
import numpy as np
import pytest
from dask.callbacks import Callback

from dasksim.core.cancel import checkpoint
from dasksim.core.graph import TaskGraph
from dasksim.core.run import run


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes", "cluster"])
def test_results_come_under_their_labels(scheduler, request):
    if scheduler == "cluster":
        scheduler = request.getfixturevalue("client")
    graph = TaskGraph()
    parts = [graph.call(abs, -number) for number in range(4)]
    total = graph.call(sum, parts)
    with dask.config.set(scheduler=scheduler, num_workers=1):
        found = run(graph, {"total": total, "again": total, "part": parts[2]}, urgency={"part": 1})
    assert list(found.items()) == [("total", 6), ("again", 6), ("part", 2)]


@pytest.mark.parametrize("urgent", [[], [17]])
def test_a_result_that_was_received_is_not_kept(urgent):
    graph, seen, held = TaskGraph(), [], []

    def receive(_label, result):
        seen.append(weakref.ref(result))
        held.append(sum(each() is not None for each in seen))

    refs = {number: graph.call(np.zeros, 9) for number in range(100)}
    with dask.config.set(num_workers=2):
        run(graph, refs, receive, dict.fromkeys(urgent, 1))
    assert len(held) == 100
    assert max(held) < 10


@pytest.mark.parametrize("parts", [0, 6])
def test_urgent_tasks_start_before_all_but_a_few_others(parts):
    graph, started, refs, urgency = TaskGraph(), [], {}, {70: 9, 13: 5, 41: 2}
    for tile in range(100):
        needs = [graph.call(started.append, tile) for _ in range(parts * (tile not in urgency))]
        refs[tile] = graph.call(lambda tile, _: started.append(tile), tile, needs)
    with dask.config.set(scheduler="sync"):
        run(graph, refs, urgency=urgency)
    assert set(urgency) <= set(list(dict.fromkeys(started))[:5])


def test_a_failure_stops_the_other_tasks_before_it_is_raised():
    graph, steps = TaskGraph(), []

    def work():
        for _ in range(500):
            checkpoint()
            steps.append(time.sleep(0.01))

    def fail():
        time.sleep(0.05)
        raise ZeroDivisionError

    with dask.config.set(num_workers=2), pytest.raises(ZeroDivisionError):
        run(graph, {"work": graph.call(work), "fail": graph.call(fail)})
    done = len(steps)
    time.sleep(0.05)
    assert len(steps) == done < 500
    checkpoint()  # this thread is not cancelled


def test_the_users_callbacks_see_the_tasks():
    graph, seen = TaskGraph(), []
    ref = graph.call(int)
    with Callback(pretask=lambda key, *_: seen.append(key)):
        run(graph, {0: ref})
    assert ref.key in seen
