"""The k nearest sets or rows: top-k, the pruning bounds and the search."""
