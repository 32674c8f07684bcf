"""Dealing this machine's GPUs to the workers of `fityard serve`."""

import subprocess
from collections.abc import Mapping

VISIBLE = "CUDA_VISIBLE_DEVICES"


def _cards(environment: Mapping[str, str]) -> list[str]:
    """Name the cards that may be used. CUDA and nvidia-smi number them differently, so use ids."""
    if VISIBLE in environment:
        return [card.strip() for card in environment[VISIBLE].split(",") if card.strip()]
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        listed = subprocess.run(
            query, env=environment, capture_output=True, text=True, timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return listed.stdout.split()


def with_cards(environment: dict[str, str], workers: int) -> list[dict[str, str]]:
    """Return an environment for each worker. With several cards, they take one each in turn."""
    cards = _cards(environment) if workers > 1 else []
    if len(cards) < 2 or "-1" in cards:  # -1 hides the cards from there on
        return [environment] * workers
    return [environment | {VISIBLE: cards[number % len(cards)]} for number in range(workers)]
