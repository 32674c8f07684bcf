"""Connections to Redis, its keys and scripts."""
