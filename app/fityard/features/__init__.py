"""Datasets to arrays: encoders are fitted on training rows and kept with the model."""
