"""A loopback TCP proxy whose connections can be cut."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self.target = ("127.0.0.1", target_port)
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self.listener.getsockname()[1]
        self.pairs, self.unheard = set(), set()
        self.is_down = False  # Whether new connections are ended at once.
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, lose=None, seconds=0):
        """End every connection, having first lost its "requests" or its "replies" for a while.

        A lost reply is a commit or a publish that took effect and seems to have failed.
        """
        pairs = list(self.pairs)
        if lose:
            self.unheard = {client if lose == "requests" else server for client, server in pairs}
            time.sleep(seconds)
        for pair in pairs:
            _hang_up(pair)

    def close(self):
        _hang_up([self.listener])
        self.listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        if self.is_down:
            client.close()
            return
        with client, suppress(OSError), socket.create_connection(self.target) as server:
            self.pairs.add(pair := (client, server))
            back = threading.Thread(target=self._pump, args=(server, client), daemon=True)
            back.start()
            self._pump(client, server)
            back.join()
            self.pairs.discard(pair)

    def _pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if source not in self.unheard:
                    sink.sendall(data)
        _hang_up((source, sink))


def _hang_up(sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
