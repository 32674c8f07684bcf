"""The part of `fityard.Client` that tunes jobs by sweeps.

Its examples go on from those of `client.py`.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from secrets import token_hex
from typing import Any

from fityard.client.arguments import Named, given, json_body, label_filters, path_of
from fityard.client.errors import NotPassed, Unreachable
from fityard.client.leaderboard import leaderboard_table, progress_line
from fityard.client.predicting import Data, Predicting
from fityard.client.waiting import has_ended, waits
from fityard.schemas.jobs import State
from fityard.schemas.sweeps import Sweep


class Sweeping(Predicting, ABC):
    """The methods of `Client` that start, follow and end sweeps."""

    @abstractmethod
    def _job_request(self, algorithm: str, data: Data, **fields: Any) -> dict[str, Any]:
        """Upload what the service lacks, and return the body of POST /jobs."""

    def submit_sweep(
        self,
        algorithm: str,
        data: Data,
        *,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        trials: int | None = None,
        time_limit: float | None = None,
        parallel: int | None = None,
        prune: bool | None = None,
        job_time_limit: float | None = None,
        notify: str | None = None,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Sweep:
        """Start a sweep, and return it without waiting. `algorithm` may be "auto".

        `fields` are those of `submit`, and describe the job to tune. Its `seed` also seeds the
        search. `time_limit` bounds the search, and `job_time_limit` each of its jobs. `notify` is
        told of the sweep's end.
        """
        fields |= given({"time_limit": job_time_limit})
        body = {
            "job": self._job_request(algorithm, data, **fields),
            "space": space,
            "metric": metric,
            "trials": trials,
            "time_limit": time_limit,
            "parallel": parallel,
            "prune": prune,
            "notify": notify,
            "seed": fields.get("seed"),
        }
        headers = {"Idempotency-Key": (idempotency_key or token_hex(16)).encode()}
        return self._fetch(
            Sweep, "POST", "/sweeps", content=json_body(given(body)), headers=headers
        )

    def tune(
        self,
        algorithm: str,
        data: Data,
        *,
        timeout: float | None = None,
        quiet: bool = False,
        **fields: Any,
    ) -> Sweep:
        """Run a sweep, and return it once its final job has passed. Otherwise raise NotPassed.

        The arguments are those of `submit_sweep`. Unless it is `quiet`, the progress and the best
        trials are printed to stderr. At `timeout`, or on Ctrl-C, the sweep is cancelled.

        >>> sweep = client.tune("lasso", flats, target="rent", space={"alpha": [1e6, 0.1]})
        >>> sweep.trials.done, sweep.final.params["alpha"]
        (2, 0.1)
        >>> round(client.predict(sweep, {"area": 50}).predictions[0])
        600
        """
        sweep, said = self.submit_sweep(algorithm, data, **fields), ""
        try:
            for latest in self.watch_sweep(sweep, timeout):
                if not quiet and (line := progress_line(latest)) != said:
                    print(said := line, file=sys.stderr)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(self.abandon_sweep(sweep))
            raise
        if not quiet and latest.leaderboard:
            print(leaderboard_table(latest), file=sys.stderr)
        return self.conclude_sweep(latest)

    def conclude_sweep(self, sweep: Sweep) -> Sweep:
        """Return a sweep that has passed, or raise NotPassed. An unfinished one is cancelled."""
        if not sweep.finished and (sweep := self.cancel_sweep(sweep)).state == "cancelled":
            detail = f"{sweep.id} had not ended at the timeout, and is cancelled. Allow longer."
            raise NotPassed("not_finished", detail, sweep.final, sweep)
        if objection := sweep.objection():
            raise NotPassed(objection.code, objection.detail, sweep.final, sweep)
        return sweep

    def watch_sweep(self, sweep: Named, timeout: float | None = None) -> Iterator[Sweep]:
        """Yield the sweep about once a second, until it ends or `timeout`."""
        for seconds in waits(timeout, 0.25, 1.0):
            yield (latest := self.sweep(sweep, seconds))
            if has_ended(latest):
                return

    def sweep(self, sweep: Named, wait: float = 0) -> Sweep:
        """Return a sweep as it is now, or when it ends if that is within `wait` seconds."""
        return self._fetch(Sweep, "GET", path_of("sweeps", sweep), params={"wait": wait})

    def sweeps(
        self,
        state: State | None = None,
        algorithm: str | None = None,
        labels: Mapping[str, str] | None = None,
        owner: str | None = None,
    ) -> Iterator[Sweep]:
        """Yield the sweeps that match all the filters, newest first."""
        query = {"state": state, "algorithm": algorithm, "owner": owner}
        return self._pages(Sweep, "/sweeps", label=label_filters(labels), **query)

    def cancel_sweep(self, sweep: Named) -> Sweep:
        """Cancel a sweep with its unfinished jobs. A finished one is returned as it is."""
        return self._fetch(Sweep, "POST", path_of("sweeps", sweep, "cancel"))

    def abandon_sweep(self, sweep: Sweep) -> str:
        """Cancel for a caller who will not wait for the service, and say what became of it."""
        try:
            with self._connection.hurried():
                return f"{sweep.id} is {self.cancel_sweep(sweep).state}."
        except (Unreachable, KeyboardInterrupt):
            return f"{sweep.id} is not cancelled, since the service does not answer."

    def delete_sweep(self, sweep: Named) -> None:
        """Delete a finished sweep and its trials. The final job and its model stay."""
        self._connection.call("DELETE", path_of("sweeps", sweep))
