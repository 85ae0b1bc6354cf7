"""A sandbox with a policy of its own, and the requests that it makes."""

import json
import ssl
from dataclasses import dataclass, field
from email import message_from_bytes
from email.message import Message

from api.clients import Client

HOST, OTHER = "api.example.com", "other.example.com"  # at one address
SITE = f"https://{HOST}"
PLACEHOLDER = "sallyport-placeholder"
# The credentials that every lab has, by name.
SECRETS = {
    "key": "real-key-0123456789abcdef",
    "bearer": "real-bearer-fedcba9876543210",
    "basic": "real-basic-02468ace13579bdf",
}
VERSIONS = {"1.1": "--http1.1", "2": "--http2"}  # curl's option for each


def add_credentials(lab):
    forms = {
        "key": {"header": "x-api-key", "hosts": [HOST, "api.anthropic.com"]},
        "bearer": {"header": "authorization", "prefix": "Bearer "},
        "basic": {"basic": "x-access-token", "hosts": [HOST, "github.com", "*.github.com"]},
    }
    forms["bearer"]["hosts"] = [HOST, "api.openai.com", "api.mistral.ai"]
    for name, form in forms.items():
        lab.add_credential(name, SECRETS[name], **form)


def targets(origin):
    return [(request.method, request.target) for request in origin.requests]


@dataclass
class Reply:
    status: int  # 0 if there was no answer
    version: str  # a key of VERSIONS
    exit_status: int  # curl's
    error: str
    head: bytes  # with any interim responses and trailers
    body: bytes = field(repr=False)

    @property
    def headers(self) -> Message:
        final = self.head.rpartition(b"\r\n\r\nHTTP/")[2]
        return message_from_bytes(final.partition(b"\r\n")[2])

    @property
    def text(self):
        return self.body.decode(errors="replace")

    @property
    def json(self):
        return json.loads(self.body)


class Box:
    """A new machine, registered through the API. The sandbox and its policy are both `name`."""

    def __init__(self, lab, *allow, labels={}, **policy):
        number = 10 + len(list(lab.folder.glob("box*")))
        self.lab, self.name, self.api = lab, f"box{number}", Client(lab.gateway)
        self.machine = lab.plug_in(self.name, number)
        self.set_policy(*allow, **policy)
        self.api.register(self.name, number, self.name, labels=labels)

    def set_policy(self, *allow, **policy):
        self.api.put_policy(self.name, allow=list(allow), **policy)

    def fetch(self, url, *options, trust=None):
        """Runs curl. For a name that is not decrypted, `trust` is `lab.root.certificate`."""
        head, body = (self.machine.home / name for name in ("head", "body"))
        for file in (head, body):
            file.write_bytes(b"")
        done = self.machine.curl(
            *("--path-as-is", "--globoff", "--cacert", trust or self.lab.trusted),
            *("--dump-header", head, "--output", body),
            *("--write-out", "%{http_code} %{http_version}", *options, url),
        )
        status, version = done.stdout.split()[-2:]
        files = (head.read_bytes(), body.read_bytes())
        return Reply(int(status), version, done.returncode, done.stderr, *files)

    def post(self, url, body, *options):
        """Bytes are sent as they are, and any other body as JSON."""
        file = self.machine.home / "upload"
        file.write_bytes(body if isinstance(body, bytes) else json.dumps(body).encode())
        content = ("--header", "Content-Type: application/json", "--data-binary", f"@{file}")
        return self.fetch(url, *content, *options)

    def spawn_curl(self, *arguments):
        """A curl in the background. Its `output` grows as the response arrives."""
        return self.machine.spawn("curl", "--silent", "--show-error", "--no-buffer", *arguments)

    def tls(self, name=HOST, port=443, alpn=("http/1.1",), trust=None):
        """A TLS socket past its handshake, which is verified as strictly as by Python 3.13."""
        context = ssl.create_default_context(cafile=trust or self.lab.trusted)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        context.set_alpn_protocols(list(alpn))
        connection = self.machine.connect(self.machine.resolve(name), port)
        return context.wrap_socket(connection, server_hostname=name)

    def events(self, **wanted):
        """Those in the journal so far. Fields of `sallyport` are at the top."""
        return self.lab.gateway.events(sandbox=self.name, **wanted)

    def await_event(self, **wanted):
        return self.lab.gateway.await_event(sandbox=self.name, **wanted)

    def report(self):
        return self.api.get(f"/v1/sandboxes/{self.name}/report")

    def reasons(self):
        return {denial["reason"] for denial in self.report()["denials"]}

    def is_contained(self):
        return self.api.sandbox(self.name)["contained"]
