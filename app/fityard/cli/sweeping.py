"""The steps in which `fityard sweep` and `fityard train auto` differ from training one job."""

from typing import TYPE_CHECKING, Any

from fityard.cli import display
from fityard.cli.interrupts import deferred_interrupt

if TYPE_CHECKING:
    from fityard.cli.progress import Lines
    from fityard.client import Client
    from fityard.schemas.sweeps import Sweep


def follow_sweep(
    client: "Client",
    algorithm: str,
    fields: dict[str, Any],
    report: "Lines",
    timeout: float | None,
    local: bool,
) -> "Sweep":
    """Start the sweep and follow it until it ends or `timeout`. An interrupt cancels it."""
    from fityard.client import Unreachable

    sweep = None
    try:
        with deferred_interrupt():
            sweep = client.submit_sweep(algorithm, **fields)
        seconds = f" or {sweep.time_limit:g} s" if sweep.time_limit else ""
        report.say(
            f"{sweep.id} tries {', '.join(sweep.algorithms)} for the best {sweep.metric}, "
            f"in up to {sweep.max_trials} trials{seconds}"
        )
        display.warn(sweep.warnings, report.say)
        if local and sweep.waiting_for:
            client.cancel_sweep(sweep)
            raise ValueError(display.lacking_backend(sweep.job["backend"]))
        for latest in client.watch_sweep(sweep, timeout):
            report.sweeping(latest)
    except KeyboardInterrupt:
        if sweep is None:
            raise
        raise KeyboardInterrupt(client.abandon_sweep(sweep)) from None
    except Unreachable:
        if sweep:
            report.say(f"{sweep.id} is not cancelled, and goes on when the service is back.")
        raise
    return latest


def conclude_sweep(client: "Client", sweep: "Sweep", as_json: bool) -> "Sweep":
    """Print the sweep's outcome, and return it if it has passed."""
    from fityard.client import NotPassed

    try:
        sweep = client.conclude_sweep(sweep)
    except NotPassed as error:
        sweep = error.sweep or sweep
        raise
    finally:
        show_sweep(sweep, as_json)
    return sweep


def show_sweep(sweep: "Sweep", as_json: bool) -> None:
    """Print a sweep's state, its best trials and its final job."""
    from fityard.client.leaderboard import leaderboard_table, progress_line

    display.warn([*sweep.warnings, *(sweep.final.warnings if sweep.final else ())])
    if as_json:
        display.result(sweep.model_dump_json())
        return
    parts = [f"{sweep.id} {sweep.state}, {progress_line(sweep)}"]
    if sweep.leaderboard:
        parts.append(leaderboard_table(sweep))
    if sweep.final:
        parts.append(display.outcome(sweep.final))
    display.result("\n\n".join(parts))
