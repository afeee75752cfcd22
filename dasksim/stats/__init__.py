"""Distances and tests that sample size cannot mislead.

They take each set to be a random sample of points from a population of its own.
"""

from dasksim.stats.correction import corrected
from dasksim.stats.groups import GroupTest, coordinate_test, group_test
from dasksim.stats.two_sets import TwoSampleTest, two_sample_test

__all__ = [
    "GroupTest",
    "TwoSampleTest",
    "coordinate_test",
    "corrected",
    "group_test",
    "two_sample_test",
]
