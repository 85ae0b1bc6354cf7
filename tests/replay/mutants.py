"""Hellos and requests that readers might disagree on. All choices come from the caller's `dice`."""

from support import http, tls
from support.frames import u16, vector
from support.lab import ALLOWED, DENIED, SECOND

ODD = [bytes([byte]) for byte in b'\0\t\n\x0b\x0c\r "#%,./:;?@[\\]_\x7f\x85\xa0\xff']
ODD += [b"\r\n", b"\r\n ", b"\r\n\r\n"]
HIDDEN = http.request(DENIED, "/hidden")


def mostly(dice, usual, *unusual, chance=0.12):
    return dice.choice(unusual) if dice.random() < chance else usual


def name(dice):
    good = dice.choice([ALLOWED, SECOND])
    joined = [
        a + dice.choice(ODD).decode("latin-1") + b for a, b in [(good, DENIED), (DENIED, good)]
    ]
    plain = mostly(dice, good, good.upper(), good.title(), f"{good}.", chance=0.3)
    return mostly(
        dice, plain, *joined, DENIED, f"{good}..", f".{good}", good.replace(".", "%2e"), ""
    )


def at_random(dice, data):
    for _ in range(mostly(dice, 0, 1, 1, 2, chance=0.4)):
        at = dice.randrange(len(data))
        new = dice.choice([dice.choice(ODD), dice.randbytes(1), b"", bytes([data[at] ^ 32])])
        data = data[:at] + new + data[at + dice.randrange(2) :]
    return data


def field(dice, key, value):
    key = mostly(dice, key, key.upper(), key.lower(), chance=0.3)
    key = mostly(dice, key, f" {key}", f"{key} ", f"{key}\t", key.replace("-", "_"), chance=0.05)
    gap = mostly(dice, " ", "", "  ", "\t", "\r\n ", "\x0b")
    return f"{key}:{gap}{value}{mostly(dice, '', ' ', '  ', chr(9), ',')}"


def number(dice, value, form):
    text = format(value, form)
    other = [f"+{text}", f"-{text}", f"0x{text}", f"{text} {text}", format(value + 2**64, form)]
    return mostly(dice, mostly(dice, text, text.upper(), text.zfill(8), text.zfill(20)), *other)


def chunked(dice):
    extensions = [
        ";a",
        ";a=b",
        ';a="b;c"',
        ';a="\\""',
        ';a="\r\n"',
        ";a\n",
        ";a\r",
        " ;a",
        " ",
        ";",
    ]
    parts = [
        f"{number(dice, len(part), 'x')}{mostly(dice, '', *extensions, chance=0.3)}\r\n".encode()
        + part
        + mostly(dice, b"\r\n", b"\n", b"", b"ab", chance=0.05)
        for part in dice.sample([b"a", b"0\r\n\r\n" + HIDDEN, HIDDEN], dice.randrange(3))
    ]
    trailers = [b"A: b\r\n", f"Host: {DENIED}\r\n".encode(), b"A: b\n\n", HIDDEN[:-2]]
    return b"".join(parts) + b"0\r\n" + mostly(dice, b"", *trailers, chance=0.3) + b"\r\n"


def framing(dice):
    """Fields and a body, in which there is a request that must never be read as one."""
    body = chunked(dice)
    codings = ["Chunked", "identity", "gzip, chunked", "chunked, identity", "xchunked", '"chunked"']
    coding = field(dice, "Transfer-Encoding", mostly(dice, "chunked", *codings))
    length = field(dice, "Content-Length", number(dice, len(HIDDEN), "d"))
    sound = dice.choice([([], b""), ([length], HIDDEN), ([coding], body)])
    both = [length, coding], [coding, "Content-Length: 3"], [coding, coding]
    return mostly(
        dice, sound, *((each, body) for each in both), ([length, "Content-Length: 0"], HIDDEN)
    )


def request(dice, index):
    host, path = name(dice), f"/{index}"
    authority = mostly(dice, host, DENIED, f"{host}@{DENIED}", f"{host}:80@{DENIED}", f"{host}:81")
    absolute = [f"{scheme}://{authority}{path}" for scheme in ("http", "HTTP", "https")]
    odd = [f"http://{host}?@{DENIED}", f"http://{host}", f"//{DENIED}{path}", f"/\\{DENIED}", "*"]
    target = mostly(dice, mostly(dice, path, *absolute, chance=0.3), *odd)
    method = mostly(dice, dice.choice(["GET", "POST"]), "HEAD", "OPTIONS", "CONNECT", "get", "A-B")
    version = mostly(dice, "HTTP/1.1", "HTTP/1.0", "HTTP/1.0", "HTTP/1.2", "HTTP/01.1", "")
    fields, body = framing(dice)
    fields += [field(dice, "Host", host + mostly(dice, "", ":80", ":", ":080", f":80,{DENIED}"))]
    extras = [
        [field(dice, "Host", DENIED)],
        [f"A: b{dice.choice(ODD).decode('latin-1')}Host: {DENIED}"],
        ["Expect: 100-continue"],
        ["Connection: keep-alive, Content-Length, Host"],
        ["Connection: Upgrade", f"Upgrade: {dice.choice(['websocket', 'h2c'])}"],
        ["Proxy-Connection: upgrade", "Upgrade: websocket"],
    ]
    fields += mostly(dice, [], *extras, chance=0.3)
    dice.shuffle(fields)
    lead = mostly(dice, b"", b"\r\n", b"\r\n\r\n", b"\n", b" ", chance=0.05)
    return lead + http.head(f"{method} {target} {version}", *fields) + body


def requests(dice):
    """A connection's, which end in a plain one that shows where the server thinks it is."""
    first = [at_random(dice, request(dice, index)) for index in range(dice.choice([1, 1, 2]))]
    return [*first, http.request(ALLOWED, "/last")]


def sized(dice, width, body):
    error = mostly(dice, 0, -1, 1, -len(body), 4, chance=0.03)
    return (max(len(body) + error, 0)).to_bytes(width, "big") + body


def server_name(dice):
    entry = mostly(dice, b"\0", b"\1", chance=0.03) + sized(dice, 2, name(dice).encode("latin-1"))
    other = dice.choice([b"\0", b"\1"]) + vector(2, DENIED.encode())
    entries = mostly(dice, entry, entry + other, other + entry)
    return u16(0) + sized(dice, 2, sized(dice, 2, entries) + mostly(dice, b"", other, chance=0.03))


def hello(dice):
    decoy = tls.server_name(DENIED)
    hiding = [
        u16(kind) + sized(dice, 2, decoy) for kind in (21, 35, 0x0A0A, 256, tls.ECH, tls.ESNI)
    ]
    extensions = [server_name(dice), *dice.sample(hiding, dice.randrange(3))]
    extensions += mostly(dice, [], [decoy], [tls.server_name(SECOND)])
    dice.shuffle(extensions)
    message = tls.client_hello(None, extra=b"".join(extensions), mark=mostly(dice, b"", decoy))
    message = b"\1" + sized(dice, 3, message[4:] + mostly(dice, b"", vector(2, decoy), chance=0.03))
    message = at_random(dice, message) + mostly(dice, b"", tls.client_hello(DENIED), chance=0.03)
    cuts = sorted(dice.choices([1, 3, 4, 5, *range(6, len(message), 30)], k=dice.randrange(4)))
    between = [b"\x16\3\3\0\0", tls.CIPHER_CHANGE, tls.records(b"\1\0", tls.ALERT), tls.data(decoy)]
    return b"".join(
        mostly(dice, b"", *between, chance=0.03)
        + mostly(dice, b"\x16\3\1", b"\x16\3\0", b"\x16\3\4", b"\x16\2\0", chance=0.05)
        + sized(dice, 2, message[start:end])
        for start, end in zip([0, *cuts], [*cuts, len(message)])
    )


def hellos(dice):
    after = [
        [tls.hello(DENIED)],
        [tls.CIPHER_CHANGE, tls.hello(DENIED)],
        [tls.data(tls.hello(DENIED))],
    ]
    return [hello(dice), *mostly(dice, [], *after, chance=0.2)]
