"""Filtered, tie-aware ranks and their metrics, for any scoring function."""

from pdkgc.evaluation.ranks import metrics, ranks

__all__ = ["metrics", "ranks"]
