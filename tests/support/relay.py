"""A TCP relay on loopback that counts what clients send, and can lose an answer."""

import socket
import socketserver
from contextlib import suppress
from threading import Thread


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.url = (
            int(url.rpartition(":")[2]),
            f"http://127.0.0.1:{self.server_address[1]}",
        )
        self.sent, self.lose_answer_to, self.clients = 0, None, []
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def process_request(self, request, client_address):
        self.clients.append(request)
        super().process_request(request, client_address)


class _Handler(socketserver.BaseRequestHandler):
    losing = False

    def handle(self):
        relay = self.server
        with socket.create_connection(("127.0.0.1", relay.port)) as service, suppress(OSError):
            Thread(target=self._answer, args=[service], daemon=True).start()
            while piece := self.request.recv(1 << 16):
                relay.sent += len(piece)
                if relay.lose_answer_to and piece.startswith(relay.lose_answer_to):
                    relay.lose_answer_to, self.losing = None, True
                service.sendall(piece)

    def _answer(self, service):
        with suppress(OSError):
            while (piece := service.recv(1 << 16)) and not self.losing:
                self.request.sendall(piece)
            self.request.shutdown(socket.SHUT_RDWR)
