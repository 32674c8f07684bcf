"""A sweep's progress and its best trials, as text for a person."""

import json

from fityard.schemas.sweeps import Placing, Sweep

SHOWN = 10


def progress_line(sweep: Sweep) -> str:
    """Say how many trials have ended, and which leads."""
    if sweep.waiting_for:
        return f"{sweep.id} waits for {sweep.waiting_for}"
    counts = sweep.trials
    line = f"{counts.ended} of {sweep.max_trials} trials"
    if others := [f"{n} {word}" for word in ("pruned", "failed") if (n := getattr(counts, word))]:
        line += f" ({', '.join(others)})"
    if sweep.leaderboard:
        leader = sweep.leaderboard[0]
        line += f": {leader.algorithm} leads with {sweep.metric} {leader.value:.5g}"
    return line + (f". The winner runs as {sweep.final_job}" if sweep.final_job else "")


def leaderboard_table(sweep: Sweep) -> str:
    """Give the leader and the best others a line each, and with them the best of each algorithm."""
    placings = sweep.leaderboard
    firsts = {placing.algorithm: placing for placing in reversed(placings)}.values()
    others = [placing for placing in placings if placing not in firsts][: SHOWN - len(firsts)]
    metrics = list(dict.fromkeys(name for placing in placings for name in placing.metrics))
    rows = [["trial", "algorithm", sweep.metric, *metrics, "seconds", "params"]]
    rows += [_cells(one, metrics) for one in placings if one in firsts or one in others]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def _cells(placing: Placing, metrics: list[str]) -> list[str]:
    values = [placing.value, *map(placing.metrics.get, metrics)]
    # As JSON, a value cannot steer a terminal, and can be given to --param as it stands.
    params = (
        f"{name}={json.dumps(v, separators=(',', ':'))}" for name, v in placing.params.items()
    )
    return [
        str(placing.number),
        placing.algorithm,
        *("-" if value is None else f"{value:.5g}" for value in values),
        f"{placing.seconds:.2f}",
        " ".join(params) or "(defaults)",
    ]
