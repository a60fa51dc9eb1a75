"""Figures of results, defined once for pages, notebooks and reports."""

from biasvar.figures.markup import comparison_report, report
from biasvar.figures.notebook import Figures, plot

__all__ = ["Figures", "comparison_report", "plot", "report"]
