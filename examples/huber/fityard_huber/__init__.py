"""Huber regression for fityard: `algorithm` is for the service, and `solver` for the workers."""
