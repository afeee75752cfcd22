"""The names of a table's columns."""

from collections import Counter
from collections.abc import Sequence


def told_apart(names: Sequence[str]) -> list[str]:
    """A name that is repeated becomes "name (1)", "name (2)", so that it picks neither."""
    total, seen, found = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(name if total[name] == 1 or not name else f"{name} ({seen[name]})")
    return found
