"""Cutting a large set into compact cells, for hyperclusters and for intervals."""
