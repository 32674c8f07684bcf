"""A receiver of webhooks, on loopback, which checks each signature with the scheme's library."""

from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from standardwebhooks import Webhook

from tests.support.processes import until

SECRET = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cycgcmVjZWl2ZXI="


class Receiver:
    """`/hooks/slow` holds its answers, `/hooks/moved` redirects, and any other path takes all."""

    def __init__(self):
        self.requests = defaultdict(list)  # by the record's id: the path, webhook-id and message
        self.taken, self.status, self.released = {}, 204, Event()
        self._port = 0
        self.start()
        self.prefix = f"http://127.0.0.1:{self._port}/hooks"
        self.settings = {"notify_prefixes": self.prefix, "notify_secret": SECRET}

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(size := int(self.headers["Content-Length"]))
                if len(body) < size:  # the sender was killed
                    return
                message = Webhook(SECRET).verify(body, dict(self.headers))
                name, status = message["data"]["id"], receiver.status
                receiver.requests[name].append((self.path, self.headers["webhook-id"], message))
                if self.path == "/hooks/slow":
                    receiver.released.wait(60)
                if self.path == "/hooks/moved":
                    status = 307
                if status < 300:
                    receiver.taken[name] = message
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        self._port = self._server.server_port
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def message_about(self, name):
        return until(lambda: self.taken.get(name), what=f"the webhook of {name}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.released.set()
        self.stop()
