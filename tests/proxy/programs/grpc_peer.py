"""A gRPC server and its client. Messages are plain bytes, so nothing is generated.

grpc_peer.py serve PORT CERTIFICATE KEY
grpc_peer.py call HOST:PORT [PAUSE]      PAUSE is the silence, in seconds, inside the stream
"""

import os
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

TRAILERS = (("count", "3"), ("digest-bin", b"\0\xff"))


def chat(messages, context):
    context.send_initial_metadata([("greeting", "hello")])
    yield from messages
    context.set_trailing_metadata(TRAILERS)


def serve(port, certificate, key):
    methods = {
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
        "Once": grpc.unary_unary_rpc_method_handler(lambda message, _: message),
        "Fail": grpc.unary_unary_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "no such thing: ü")
        ),
    }
    service = grpc.method_handlers_generic_handler("lab.Echo", methods)
    server = grpc.server(ThreadPoolExecutor(8), [service])
    pair = (Path(key).read_bytes(), Path(certificate).read_bytes())
    server.add_secure_port(f"0.0.0.0:{port}", grpc.ssl_server_credentials([pair]))
    server.start()
    server.wait_for_termination()


def open_chat(channel):
    """Returns the queue of messages to send, which None ends, and the call."""
    messages = queue.Queue()
    return messages, channel.stream_stream("/lab.Echo/Chat")(iter(messages.get, None))


def call(target, pause="0"):
    channel = grpc.secure_channel(target, grpc.ssl_channel_credentials())
    once = channel.unary_unary("/lab.Echo/Once")
    assert once(b"") == b""

    # Each message waits for the answer to the last, so a proxy that buffers would hang here.
    messages, stream = open_chat(channel)
    assert ("greeting", "hello") in stream.initial_metadata()
    for size, seconds in ((1, 0), (70_000, float(pause)), (3_000_000, 0)):
        time.sleep(seconds)
        messages.put(message := os.urandom(size))
        assert next(stream) == message
    messages.put(None)
    assert (list(stream), stream.code()) == ([], grpc.StatusCode.OK)
    assert stream.trailing_metadata() == TRAILERS

    messages, stream = open_chat(channel)
    messages.put(b"last")
    assert next(stream) == b"last" and stream.cancel()
    messages.put(None)

    failure = channel.unary_unary("/lab.Echo/Fail").future(b"")
    assert (failure.code(), failure.details()) == (grpc.StatusCode.NOT_FOUND, "no such thing: ü")
    calls = {message: once.future(message) for message in (b"%d" % n for n in range(200))}
    assert all(each.result() == message for message, each in calls.items())
    print("done")


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
