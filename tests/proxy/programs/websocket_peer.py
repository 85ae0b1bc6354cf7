"""A WebSocket server that repeats each message, and its client. Both offer compression.

websocket_peer.py serve PORT CERTIFICATE KEY
websocket_peer.py call URL [PAUSE]       PAUSE is the silence, in seconds, between two messages
"""

import asyncio
import os
import ssl
import sys

import websockets

OPTIONS = {"subprotocols": ["echo"], "max_size": None, "ping_interval": None}


async def echo(socket):
    async for message in socket:
        await socket.send(message)


async def serve(port, certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    async with websockets.serve(echo, "0.0.0.0", int(port), ssl=context, **OPTIONS):
        await asyncio.Future()


async def call(url, pause="0"):
    async with websockets.connect(url, **OPTIONS) as socket:
        assert socket.subprotocol == "echo"
        for message in ("", "grüße", "text " * 50_000, os.urandom(3_000_000)):
            await socket.send(message)
            assert await socket.recv() == message
        await asyncio.sleep(float(pause))
        await socket.send(["in ", "three ", "fragments"])
        assert await socket.recv() == "in three fragments"
        await (await socket.ping())
    assert socket.close_code == 1000
    print("done")


asyncio.run({"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:]))
