"""Pictures of results and of sets. They need matplotlib.

Each function draws on ``ax``, or on a new figure, and returns the axes. Those with several panels
return their figure.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("dasksim.plot needs matplotlib: pip install 'dasksim[plot]'")

from dasksim.plot.parts import explanation
from dasksim.plot.results import dendrogram, embedding, matrix, overview
from dasksim.plot.sets import hyperclusters, transport

__all__ = [
    "dendrogram",
    "embedding",
    "explanation",
    "hyperclusters",
    "matrix",
    "overview",
    "transport",
]
