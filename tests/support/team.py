"""The three keys of a chaos run, and what they are owed: their turns, and their webhooks."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from threading import Timer

from fityard import Client
from tests.support.processes import until

BURST = 30


class Team:
    """Two keys share the stream of jobs. The third, `bulk`, queues bursts of small ones."""

    def __init__(self, admin, url, receiver):
        self.receiver, self._admin, self._back = receiver, admin, None
        self.tokens = {
            name: admin.create_key(name, "train").token for name in ("ann", "bob", "bulk")
        }
        self.clients = {name: Client(url, token, 120) for name, token in self.tokens.items()}

    def client_for(self, number):
        return self.clients["bob" if number % 5 < 2 else "ann"]

    def burst(self, dataset):
        fields = {"params": {"epochs": 1}, "notify": self.receiver.prefix}
        for _ in range(BURST):
            self.clients["bulk"].submit("ipm_pa", dataset, **fields)

    def take_the_receiver_down(self, seconds):
        self.receiver.stop()
        self._back = Timer(seconds, self.receiver.start)
        self._back.start()

    def audit(self):
        def jobs():
            return [job for kind in ("train", "predict") for job in self._admin.jobs(kind=kind)]

        def all_delivered():
            return all(j.delivery and j.delivery.state == "delivered" for j in jobs() if j.notify)

        self._back.join()
        notified = {job.id for job in jobs() if job.notify}
        until(lambda: notified <= self.receiver.taken.keys(), 180, "every webhook")
        until(all_delivered, 60, "every job to show its delivery")
        for job in filter(lambda job: job.notify, everything := jobs()):
            sent = self.receiver.requests[job.id]
            assert {(name, one["data"]["state"]) for _, name, one in sent} == {
                (job.delivery.id, job.state)
            }
        contested, skipped = turns_skipped([job for job in everything if job.backend == "cpu"])
        # A job that starts again uses up its owner's turn, and its record has only its first start.
        assert skipped <= 3 * sum(job.attempt - 1 for job in everything if job.attempt)
        return {
            "webhooks, all delivered": len(notified),
            "of them retried": sum(job.delivery.attempts > 1 for job in everything if job.notify),
            "turns for which another owner waited": contested,
            "of them with no first start of that owner in between": skipped,
        }


def turns_skipped(jobs):
    """Count the times that one owner waited through two starts of another, and got none between.

    Return first how often an owner had a job queued from one such start to the next.
    """
    by_owner = defaultdict(list)
    for job in sorted((job for job in jobs if job.started_at), key=lambda job: job.started_at):
        by_owner[job.owner].append(job)
    contested = skipped = 0
    for owner, own in by_owner.items():
        for other, theirs in by_owner.items():
            starts = [job.started_at for job in theirs]
            for first, second in pairwise(own if other != owner else []):
                coming = theirs[bisect_left(starts, first.started_at) :][:1]
                # A job's time of creation comes a little before it is stored.
                if coming and (first.started_at - coming[0].created_at).total_seconds() > 0.1:
                    contested += 1
                    skipped += coming[0].started_at > second.started_at
    return contested, skipped
