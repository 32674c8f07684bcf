"""Trend filtering: a piecewise polynomial fit to one signal."""
