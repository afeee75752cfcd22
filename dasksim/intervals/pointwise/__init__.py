"""Bounds from each point's best partners, which close in any dimension."""
