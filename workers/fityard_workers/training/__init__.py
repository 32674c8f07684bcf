"""The one training loop, with its triggers and extensions."""
