"""A proxy that makes the RabbitMQ of the tests behave as newer and managed brokers do."""

import threading
from contextlib import suppress
from urllib.parse import urlsplit

from pika import frame, spec

from tests.faults.proxy import Proxy, _hang_up
from tests.support.servers import BROKER_URL


class AmqpProxy(Proxy):
    """`refuses` gets each declaration, and may return the text of a 406 with which to answer it."""

    def __init__(self):
        server = urlsplit(BROKER_URL)
        super().__init__(server.port or 5672)
        self.target = server.hostname, server.port or 5672
        account = server.netloc.rpartition("@")[0]
        self.url = server._replace(netloc=f"{account}@127.0.0.1:{self.port}").geturl()
        self.refuses = lambda declaration: None
        self.consumers, self.reasons, self.writing = [], {}, threading.Lock()

    def time_out(self, queue):
        """Do to the queue's first consumer what RabbitMQ 4.3 does: requeue, cancel, and keep the channel."""
        client, server, channel, tag = next(each[1:] for each in self.consumers if each[0] == queue)
        self._send(server, channel, spec.Basic.Cancel(tag, nowait=True), spec.Basic.Nack(0, True, True))
        self._send(client, channel, spec.Basic.Cancel(tag, nowait=True))

    def _send(self, sink, channel, *methods):
        with self.writing:
            sink.sendall(b"".join(frame.Method(channel, method).marshal() for method in methods))

    def _pump(self, source, sink):
        data = b""
        with suppress(OSError):
            while more := source.recv(65536):
                data += more
                while size := (found := frame.decode_frame(data))[0]:
                    whole, data = data[:size], data[size:]
                    if isinstance(found[1], frame.Method):
                        self._send(sink, found[1].channel_number, self._change(source, sink, found[1]))
                    else:
                        with self.writing:
                            sink.sendall(whole)
        _hang_up((source, sink))

    def _change(self, source, sink, found):
        method, channel = found.method, found.channel_number
        if isinstance(method, spec.Basic.Consume):
            self.consumers.append((method.queue, source, sink, channel, method.consumer_tag))
        elif isinstance(method, spec.Queue.Declare | spec.Exchange.Declare) and not method.passive:
            if reason := self.refuses(method):
                # The server must close the channel too, so it gets a request that it will refuse.
                self.reasons[sink, channel] = f"PRECONDITION_FAILED - {reason}"
                return spec.Queue.Declare(queue="bhtest_absent", passive=True)
        elif isinstance(method, spec.Channel.Close) and (source, channel) in self.reasons:
            return spec.Channel.Close(406, self.reasons.pop((source, channel)), 0, 0)
        return method
