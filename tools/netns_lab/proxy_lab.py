"""The lab for inspected requests. Its world has a root of its own, which the gateway trusts.

    ports 80 and 443: nginx (HTTP/1.1 and HTTP/2) ── origin
    port 8443:        the origin itself, which sees the bytes as the proxy sent them

The resolver answers every name that address_plan.py does not list with SERVER. Sandboxes trust the
gateway's authority alone, so a request that succeeds there was decrypted.
"""

import ssl
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from host import packages
from host.paths import UNPACKED

from . import address_plan as plan
from .authority import make_authority
from .gateway import Json
from .lab import Lab
from .origin import Origin
from .origin_routes import ROUTES

DIRECT_PORT = 8443
UNCERTIFIED = "forged.example.org"
CERTIFIED = """
    *.example.com *.example.net github.com *.github.com *.githubusercontent.com
    registry.npmjs.org pypi.org files.pythonhosted.org crates.io *.crates.io huggingface.co
    api.anthropic.com api.openai.com api.mistral.ai generativelanguage.googleapis.com
""".split()

_ORIGIN_PORT = 8000
_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr warn;
events { worker_connections 4096; }
http {
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t;
  server_names_hash_bucket_size 128;
  access_log off; client_max_body_size 0; underscores_in_headers on;
  large_client_header_buffers 8 64k; keepalive_requests 1000000; keepalive_timeout 1h;
  map $http_upgrade $upgrade { "" close; default upgrade; }
  ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate server.crt; ssl_certificate_key server.key;
  proxy_http_version 1.1; proxy_read_timeout 1h;
  proxy_buffering off; proxy_request_buffering off;
  proxy_buffer_size 16k; proxy_buffers 8 16k;
  proxy_set_header Host $http_host;
  proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $upgrade;
  proxy_set_header Lab-Version $server_protocol; proxy_set_header Lab-Client $remote_addr;
  log_format files "$request_method $scheme://$host$request_uri";
  server {
    listen 80; listen [::]:80; listen 443 ssl http2; listen [::]:443 ssl http2;
    location / { proxy_pass %(origin)s; }
  }
  server {
    listen 80; listen [::]:80; listen 443; listen [::]:443;
    server_name files.invalid %(file_hosts)s;
    root www/$host; access_log files.log files;
    types { } default_type text/html; gzip on; add_header Access-Control-Allow-Origin *;
    location / { try_files $uri $uri/index.html =404; }
    if ($request_method !~ ^(GET|HEAD)$) { return 418; }
    error_page 418 = @origin;
    location @origin { proxy_pass %(origin)s; }
  }
}
"""


class ProxyLab(Lab):
    """The servers' certificate covers CERTIFIED, `names` and `file_hosts`.

    For each of `file_hosts`, nginx itself answers a GET from `world.www`/HOST, and writes every
    request's method and URL to `file_log`.
    """

    def __init__(
        self, binary: Path, policy: Json, names: Iterable[str] = (), file_hosts: Sequence[str] = ()
    ) -> None:
        super().__init__(binary, policy)
        self.names, self.file_hosts = [*CERTIFIED, *names, *file_hosts], file_hosts

    def _start_servers(self) -> None:
        world = self.world
        self.root = make_authority(world.home / "root")
        self.server = self.root.issue(world.home / "server", self.names)
        self.trusted = self.gateway.ca_file
        self.gateway.config["inspection"] = {"trust": str(self.root.certificate)}

        packages.unpack("nginx")
        self.file_log = world.home / "files.log"
        origin, file_hosts = f"http://127.0.0.1:{_ORIGIN_PORT}", " ".join(self.file_hosts)
        (world.home / "nginx.conf").write_text(_NGINX % dict(origin=origin, file_hosts=file_hosts))
        nginx = UNPACKED / "nginx/usr/sbin/nginx"
        self.nginx = world.spawn(nginx, "-p", world.home, "-c", "nginx.conf", "-e", "stderr")
        self.origin = self._parts.enter_context(closing(Origin(ROUTES)))
        self.origin.serve(world.listen("127.0.0.1", _ORIGIN_PORT))
        self.origin.serve(world.listen("0.0.0.0", DIRECT_PORT), self.server_context())

    def _await_servers(self) -> None:
        self.world.serve_dns(wildcard=plan.SERVER)
        self.world.await_port("tcp", 443)

    def server_context(self) -> ssl.SSLContext:
        """For a test's own server, on a socket from `world.listen`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.server.certificate, self.server.key)
        return context

    def trust_servers_too(self) -> None:
        """Once the gateway has started: new sandboxes can also verify what is not decrypted."""
        self.trusted = self.folder / "roots.pem"
        roots = (self.gateway.ca_file, self.root.certificate)
        self.trusted.write_text("".join(file.read_text() for file in roots))

    def add_credential(self, name: str, secret: str, **keys: object) -> Path:
        """Adds a credential to the gateway's configuration, and returns its file."""
        file = self.gateway.home / f"{name}.secret"
        file.touch(0o600)
        file.write_text(secret + "\n")
        credential: Json = {"file": str(file), **keys}
        self.gateway.config.setdefault("credentials", {})[name] = credential
        return file
