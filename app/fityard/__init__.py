"""fityard: a self-hosted REST service that trains models."""

__version__ = "0.1.0"
