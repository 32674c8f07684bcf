"""Logging, the same in every process."""

import logging


def configure(role: str) -> None:
    logging.basicConfig(format=f"%(asctime)s {role}: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in ("fityard", "fityard_workers"):
        logging.getLogger(package).setLevel(logging.INFO)
