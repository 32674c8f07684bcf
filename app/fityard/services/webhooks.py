"""Webhooks: which addresses a `notify` may name, and the sending of the outbox's messages.

Every API process sends. A message is lent to one sender for longer than an attempt may take, so it
goes again only if that sender dies before it has noted the result.
"""

import asyncio
import logging
import ssl
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

import httpx
from standardwebhooks.webhooks import Webhook

from fityard import __version__
from fityard.addresses import Address
from fityard.errors import BadInput, CannotStart, NotFound, quoted
from fityard.schemas.base import now
from fityard.schemas.webhooks import Delivery
from fityard.settings import Settings, listed
from fityard.store.jobs.records import Change
from fityard.store.outbox import Message
from fityard.store.redis.connection import will_pass
from fityard.store.store import Store
from fityard.store.sweeps import SweepChange

ATTEMPT_SECONDS, LENT_SECONDS, LOOK_SECONDS = 10.0, 15.0, 0.2
MOST_AT_ONCE, MOST_TO_ONE = 128, 4  # attempts in all, and to one address
# Each pause is a share of the time since the first attempt. So the pauses grow exponentially, and
# a receiver that comes back waits at most that share of its outage.
PAUSE_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE, GIVE_UP_SECONDS = 0.25, 1.0, 3600.0, 86_400.0
log = logging.getLogger(__name__)


class Receivers:
    """The operator's prefixes, given as the text of FITYARD_NOTIFY_PREFIXES."""

    def __init__(self, prefixes: str = "") -> None:
        self._prefixes = [Address.parse(text) for text in listed(prefixes)]

    def require_allowed(self, url: str | None, field: str = "notify") -> None:
        """Refuse a request's address, if it has one and that may not be contacted."""
        if url is not None:
            self.allowed(url, field)

    def allowed(self, url: str, field: str = "notify") -> str:
        """Return the address to contact, built anew from its parts, or raise BadInput."""
        try:
            address = Address.parse(url)
            slash = url.partition("#")[0].partition("?")[0].endswith("/") and address.segments
            rebuilt = address.shown + ("/" if slash else "")
            rebuilt = str(httpx.URL(f"{rebuilt}?{address.query}" if address.query else rebuilt))
        except (ValueError, httpx.InvalidURL):
            detail = f"{field}: Write it as in https://host/path, with no password, `..` or `//`."
            raise BadInput("invalid_field", detail) from None
        if not any(address.lies_under(prefix) for prefix in self._prefixes):
            known = ", ".join(prefix.shown for prefix in self._prefixes) or "no address"
            raise BadInput(
                "url_not_allowed",
                f"{field}: This service notifies {known}, and {quoted(address.shown, 200)} lies "
                "elsewhere. Ask for it in FITYARD_NOTIFY_PREFIXES.",
            )
        return rebuilt


def retry_time(first_tried: float, present: float) -> float | None:
    """Return when to try a message again that has just failed, or None to give it up."""
    age = present - first_tried
    if age >= GIVE_UP_SECONDS:
        return None
    return present + min(max(age * PAUSE_SHARE, SHORTEST_PAUSE), LONGEST_PAUSE)


class Sender:
    """Delivers messages, on the API's event loop."""

    def __init__(self, store: Store, settings: Settings) -> None:
        if settings.notify_prefixes and settings.notify_secret is None:
            raise CannotStart("FITYARD_NOTIFY_PREFIXES needs FITYARD_NOTIFY_SECRET, to sign with.")
        self._store, self._secret = store, settings.notify_secret
        self.receivers = Receivers(settings.notify_prefixes)
        self._under_way: Counter[str] = Counter()  # by receiver
        self._slot_is_free = asyncio.Event()

    @cached_property
    def _transport(self) -> httpx.AsyncHTTPTransport:
        """Unlike a client, a bare transport follows no redirect, and knows no proxy or cookie."""
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        return httpx.AsyncHTTPTransport(verify=ssl.create_default_context(), limits=limits)

    async def run(self) -> None:
        """Send each message when it is due, until this task is cancelled."""
        async with asyncio.TaskGroup() as attempts:
            while True:
                self._slot_is_free.clear()
                for message in await asyncio.to_thread(self._take_due, self._under_way.copy()):
                    self._under_way[message.receiver] += 1
                    attempts.create_task(self._attempt(message))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._slot_is_free.wait(), LOOK_SECONDS)

    def _take_due(self, under_way: Counter[str]) -> list[Message]:
        outbox, present = self._store.outbox, time.time()
        taken: list[Message] = []
        try:
            for receiver in outbox.due_receivers(present):
                room = MOST_AT_ONCE - under_way.total() - len(taken)
                if (most := min(room, MOST_TO_ONE - under_way[receiver])) > 0:
                    taken += outbox.take(receiver, most, present, present + LENT_SECONDS)
        except Exception as error:
            if not will_pass(error):
                log.exception("Looking for due webhooks failed")
        return taken

    async def _attempt(self, message: Message) -> None:
        try:
            message.attempts += 1
            message.first_tried = message.first_tried or time.time()
            try:
                error = await self._send(message, self.receivers.allowed(message.url))
                again = retry_time(message.first_tried, time.time()) if error else None
            except BadInput as refusal:  # the operator has withdrawn its prefix
                error, again = refusal.detail, None
            await asyncio.to_thread(self._note, message, error, again)
        except Exception as failure:  # it is due again once its loan ends
            if not will_pass(failure):
                log.exception("The webhook of %s failed", message.name)
        finally:
            self._under_way -= Counter([message.receiver])
            self._slot_is_free.set()

    async def _send(self, message: Message, url: str) -> str | None:
        """Make one attempt, and return what went wrong. The answer's body is never read."""
        assert self._secret is not None
        sent_at, signer = now(), Webhook(self._secret.get_secret_value())
        headers = {
            "Content-Type": "application/json",
            "User-Agent": f"fityard/{__version__}",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": signer.sign(message.id, sent_at, message.body),
        }
        request = httpx.Request("POST", url, headers=headers, content=message.body)
        try:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                reply = await self._transport.handle_async_request(request)
                await reply.aclose()
        except TimeoutError:
            return f"The receiver did not answer in {ATTEMPT_SECONDS:g} s."
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            return f"The receiver cannot be reached: {str(error)[:200] or type(error).__name__}."
        if reply.is_success:
            return None
        remedy = " Redirects are not followed." if reply.is_redirect else ""
        return f"The receiver answered {reply.status_code}.{remedy}"

    def _note(self, message: Message, error: str | None, again: float | None) -> None:
        """Show the result in the record first, so that a crash leaves none pending for good."""
        delivery = Delivery(id=message.id, attempts=message.attempts, last_error=error)
        if error is None:
            delivery.state, delivery.delivered_at = "delivered", now()
        elif again is None:
            delivery.state = "failed"
            log.warning("The webhook of %s is given up: %s", message.name, error)
        else:
            delivery.next_attempt_at = datetime.fromtimestamp(again, UTC)

        def show(change: Change | SweepChange) -> None:
            record = change.job if isinstance(change, Change) else change.sweep
            if record.delivery and record.delivery.state == "pending":
                record.delivery = delivery
                change.commit()

        with suppress(NotFound):  # a deleted record's message is sent all the same
            records = self._store.sweeps if message.name.startswith("swp_") else self._store.jobs
            records.change(message.name, show)
        if again is None:
            self._store.outbox.remove(message)
        else:
            self._store.outbox.retry(message, again)
