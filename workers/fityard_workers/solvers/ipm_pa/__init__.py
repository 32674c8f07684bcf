"""Passive-Aggressive classification with Iterative Parameter Mixing."""
