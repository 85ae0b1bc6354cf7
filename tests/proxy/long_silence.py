"""Streams that are silent for eleven minutes. The test takes that long, so it runs only when named:

    sudo /usr/bin/python3 -m pytest tests/proxy/long_silence.py

A fake clock would reach neither the proxy, which starts with an empty environment, nor the kernel's
TCP timers. No client or server here sends keepalives.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from host.paths import PYTHON
from netns_lab.origin import Response
from netns_lab.origin_routes import INPUT_TOKENS, OUTPUT_TOKENS, anthropic_message
from proxy import servers
from proxy.common import SITE, VERSIONS
from proxy.model_servers import await_usage

SILENCE = 11 * 60
CURL = ("curl", "--silent", "--show-error", "--fail", "--no-keepalive")
ASK = {"model": "claude-test", "max_tokens": 500, "messages": [{"role": "user", "content": "hi"}]}


def think(request):
    """A whole answer is silent before its head, and a stream after its first event."""
    response = anthropic_message(request)

    def events():
        yield next(response.body)
        time.sleep(SILENCE)
        yield from response.body

    if request.json["stream"]:
        return Response(events(), headers=response.headers)
    time.sleep(SILENCE)
    return response


def test_streams_survive_eleven_minutes_of_silence(lab, origin, new_box):
    origin.routes["/v1/messages"] = think
    model = {"preset": "anthropic", "credential": "key", "limits": {"tokens": 100_000}}
    servers.start_grpc_and_websocket(lab)
    box = new_box(servers.SITE_RULE, model, contain={"violations": 1})
    grpc = (PYTHON, servers.PROGRAMS / "grpc_peer.py", "call", servers.GRPC_TARGET)
    websocket = (PYTHON, servers.PROGRAMS / "websocket_peer.py", "call", servers.WEBSOCKET_URL)
    endings = {(*grpc, str(SILENCE)): "done\n", (*websocket, str(SILENCE)): "done\n"}
    for version in VERSIONS.values():
        endings[*CURL, version, f"{SITE}/drip?2,{SILENCE}"] = "data: 0\n\ndata: 1\n\n"
        call = (*CURL, version, "https://api.anthropic.com/v1/messages", "--json")
        endings[*call, json.dumps({**ASK, "stream": True})] = '"message_stop"}\n\n'
        endings[*call, json.dumps({**ASK, "stream": False})] = f"{OUTPUT_TOKENS}}}}}"

    def check(command):
        trust = {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(lab.trusted)}
        start = time.monotonic()
        output = box.machine.run(*command, env=trust, timeout=SILENCE + 120)
        assert output.endswith(endings[command]) and time.monotonic() - start > SILENCE

    with ThreadPoolExecutor(len(endings)) as threads:
        list(threads.map(check, endings))
    await_usage(box, 4, 4 * INPUT_TOKENS, 4 * OUTPUT_TOKENS)
    assert box.reasons() <= {"noise"} and not box.is_contained()
