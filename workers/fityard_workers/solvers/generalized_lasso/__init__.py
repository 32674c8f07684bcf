"""Regression with a penalty on ‖Dw‖₁."""
