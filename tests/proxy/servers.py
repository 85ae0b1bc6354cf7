"""The servers that real clients work against, under the names that the presets allow.

nginx serves the registries from files. The origin runs git-http-backend, and takes what is posted
or published.
"""

import base64
import hashlib
import io
import json
import os
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from host.paths import PYTHON
from netns_lab.git_routes import git_routes
from netns_lab.origin import Response
from netns_lab.origin_routes import json_response
from proxy.common import HOST, SECRETS

PROGRAMS = Path(__file__).with_name("programs")
GRPC_TARGET, WEBSOCKET_URL = f"{HOST}:50051", f"wss://{HOST}:9443/"
SITE_RULE = {"host": HOST, "ports": [443, 9443, 50051], "inspect": True}
DATA = os.urandom(3_000_000)
DIGEST = hashlib.sha256(DATA).hexdigest()
DATA_URL = "https://raw.githubusercontent.com/acme/widget/main/data"
PUSH_TOKEN = base64.b64encode(f"x-access-token:{SECRETS['basic']}".encode()).decode()
GO_MODULES = ("github.com/acme/sample", "rare.example.net/sample")
GIT_IDENTITY = ("-c", "user.name=lab", "-c", "user.email=lab@example.com")

FILE_HOSTS = """
    registry.npmjs.org pypi.org files.pythonhosted.org index.crates.io static.crates.io
    proxy.golang.org sum.golang.org repo.maven.apache.org deb.debian.org raw.githubusercontent.com
""".split()


def start_peer(lab, program, address):
    port = int(address.rpartition(":")[2].strip("/"))
    lab.world.spawn(
        PYTHON, PROGRAMS / program, "serve", str(port), lab.server.certificate, lab.server.key
    )
    lab.world.await_port("tcp", port)


def start_grpc_and_websocket(lab):
    start_peer(lab, "grpc_peer.py", GRPC_TARGET)
    start_peer(lab, "websocket_peer.py", WEBSOCKET_URL)


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def write_files(folder, files):
    """A file's content is bytes, text, or a value that is written as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))


def tar_of(folder, files):
    with tarfile.open(mode="w:gz", fileobj=(data := io.BytesIO())) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return data.getvalue()


def zip_of(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def sha256(content):
    return hashlib.sha256(as_bytes(content))


def base64_of(data):
    return base64.b64encode(data).decode()


def npm_files():
    """@acme/sample needs 30 more, which npm fetches at once. It looks for its own update too."""
    parts = {f"part{number}": "1.0.0" for number in range(30)}
    for name in ("@acme/sample", "npm", *parts):
        is_sample = name == "@acme/sample"
        manifest = {"name": name, "version": "1.0.0", "dependencies": parts if is_sample else {}}
        archive = tar_of("package", {"package.json": manifest, "data": DATA if is_sample else ""})
        path = f"registry.npmjs.org/{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz"
        integrity = f"sha256-{base64_of(sha256(archive).digest())}"
        version = {**manifest, "dist": {"tarball": f"https://{path}", "integrity": integrity}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        yield from {path: archive, f"registry.npmjs.org/{name}/index.html": listing}.items()


def pypi_files():
    for name, needs in {"sample": "Requires-Dist: part\n", "part": ""}.items():
        info = f"{name}-1.0.dist-info"
        files = {
            f"{name}/data": DATA,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            f"{info}/RECORD": "",
        }
        path, wheel = f"files.pythonhosted.org/packages/{name}-1.0-py3-none-any.whl", zip_of(files)
        link = f'<a href="https://{path}#sha256={sha256(wheel).hexdigest()}">{name}</a>'
        yield from {path: wheel, f"pypi.org/simple/{name}/index.html": link}.items()


def cargo_manifest(name, *needs):
    package = f'name = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    return f"[package]\n{package}[dependencies]\n" + "".join(f'{each} = "1"\n' for each in needs)


def crate_index_entry(name, archive, *needs):
    usual = {"req": "^1", "features": [], "optional": False, "default_features": True}
    entry = {"name": name, "vers": "1.0.0", "cksum": sha256(archive).hexdigest(), "features": {}}
    entry["deps"] = [{"name": each, **usual} for each in needs]
    return f"index.crates.io/{name[:2]}/{name[2:4]}/{name}", entry


def crates_files():
    """sample needs 30 more, which cargo fetches on one HTTP/2 connection."""
    hosts = {"dl": "https://static.crates.io/crates", "api": "https://crates.io"}
    yield "index.crates.io/config.json", hosts
    parts = [f"part{number}" for number in range(30)]
    for name, needs in {"sample": parts, **dict.fromkeys(parts, [])}.items():
        files = {"Cargo.toml": cargo_manifest(name, *needs), "src/lib.rs": ""}
        archive = tar_of(f"{name}-1.0.0", {**files, "data": DATA if needs else ""})
        yield f"static.crates.io/crates/{name}/1.0.0/download", archive
        yield crate_index_entry(name, archive, *needs)


def go_hash(files):
    """As in go.sum."""
    lines = (f"{sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    return f"h1:{base64_of(sha256(''.join(lines)).digest())}"


class GoChecksums:
    """A checksum database of the two GO_MODULES, whose `key` is for GOSUMDB."""

    NAME = "sum.golang.org"

    def __init__(self):
        self.signer = Ed25519PrivateKey.generate()
        public = b"\1" + self.signer.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self.key_hash = sha256(f"{self.NAME}\n".encode() + public).digest()[:4]
        self.key = f"{self.NAME}+{self.key_hash.hex()}+{base64_of(public)}"

    def files(self, records):
        leaves = b"".join(sha256(f"\0{record}").digest() for record in records)
        root = base64_of(sha256(b"\1" + leaves).digest())
        tree = f"go.sum database tree\n2\n{root}\n"
        signature = base64_of(self.key_hash + self.signer.sign(tree.encode()))
        yield f"{self.NAME}/tile/8/0/000.p/2", leaves
        for number, (module, record) in enumerate(zip(GO_MODULES, records)):
            answer = f"{number}\n{record}\n{tree}\n— {self.NAME} {signature}\n"
            yield f"{self.NAME}/lookup/{module}@v1.0.0", answer


GO_CHECKSUMS = GoChecksums()


def go_files():
    records = []
    for module in GO_MODULES:
        files = {"go.mod": f"module {module}\n", "sample.go": "package sample\n", "data": DATA}
        archived = {f"{module}@v1.0.0/{name}": content for name, content in files.items()}
        served = {
            "list": "v1.0.0\n",
            "v1.0.0.info": {"Version": "v1.0.0"},
            "v1.0.0.mod": files["go.mod"],
            "v1.0.0.zip": zip_of(archived),
        }
        yield from ((f"proxy.golang.org/{module}/@v/{name}", served[name]) for name in served)
        hashes = {"": go_hash(archived), "/go.mod": go_hash({"go.mod": files["go.mod"]})}
        records.append("".join(f"{module} v1.0.0{end} {each}\n" for end, each in hashes.items()))
    yield from GO_CHECKSUMS.files(records)


def maven_pom(name, parent=""):
    def identity(artifact):
        return f"<groupId>acme</groupId><artifactId>{artifact}</artifactId><version>1</version>"

    inherited = f"<parent>{identity(parent)}</parent>" if parent else ""
    own = f"{identity(name)}<packaging>pom</packaging>"
    return f"<project><modelVersion>4.0.0</modelVersion>{inherited}{own}</project>"


def maven_files():
    for name, parent in {"sample": "part", "part": ""}.items():
        path = f"repo.maven.apache.org/maven2/acme/{name}/1/{name}-1.pom"
        pom = maven_pom(name, parent)
        yield from {path: pom, f"{path}.sha1": hashlib.sha1(pom.encode()).hexdigest()}.items()


def debian_files(world):
    index = ""
    for name in ("sample", "part"):
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nDescription: a sample\n"
        write_files(world.home / name, {"DEBIAN/control": control, "data": DATA})
        world.run("dpkg-deb", "--build", "--nocheck", "-Znone", name)
        archive = (world.home / f"{name}.deb").read_bytes()
        index += f"{control}Filename: pool/{name}_1_all.deb\nSize: {len(archive)}\n"
        index += f"SHA256: {sha256(archive).hexdigest()}\n\n"
        yield f"deb.debian.org/debian/pool/{name}_1_all.deb", archive
    yield "deb.debian.org/debian/Packages", index


def fill_registries(lab):
    packages = (npm_files(), pypi_files(), crates_files(), go_files(), maven_files())
    for files in (*packages, debian_files(lab.world)):
        write_files(lab.world.www, dict(files))
    write_files(lab.world.www, {DATA_URL.removeprefix("https://"): DATA})


def make_repository(lab, name, files):
    """Makes acme/NAME with these files on main. A push needs the credential `basic`."""
    routes = git_routes(lab.world.home, f"acme/{name}")
    lab.world.run("git", "clone", f"acme/{name}.git")
    write_files(lab.world.home / name, files)
    for command in (["add", "."], ["commit", "--message=files"], ["push"]):
        lab.world.run("git", "-C", name, *GIT_IDENTITY, *command)

    def serve(request):
        """Each answer repeats the key, as a careless server's may."""
        key = request.headers.get("Authorization", "")
        if "git-receive-pack" in request.target and key != f"Basic {PUSH_TOKEN}":
            return Response(b"", 401, {"WWW-Authenticate": 'Basic realm="lab"'})
        response = routes[request.path](request)
        return replace(response, headers={**response.headers, "Echo": key})

    return dict.fromkeys(routes, serve)


def lfs_routes():
    """As at GitHub, an object is on another host, behind a token that the batch gives."""
    token, path = "RemoteAuth issued-by-the-batch", f"/alambic/media/{DIGEST}"
    url = f"https://github-cloud.githubusercontent.com{path}?token=1"
    download = {"href": url, "header": {"Authorization": token}}
    batch = {"objects": [{"oid": DIGEST, "size": len(DATA), "actions": {"download": download}}]}

    def serve_object(request):
        return Response(DATA) if request.headers["Authorization"] == token else Response(b"", 403)

    return {
        "/acme/large.git/info/lfs/objects/batch": lambda _: json_response(batch),
        "/acme/widget.git/info/lfs/locks/verify": lambda _: json_response({"ours": []}),
        path: serve_object,
    }


def take_crate(lab, request):
    """The body has the metadata and then the archive, each after its length."""
    size = int.from_bytes(request.body[:4], "little")
    name, archive = json.loads(request.body[4 : 4 + size])["name"], bytes(request.body[8 + size :])
    write_files(lab.world.www, dict([crate_index_entry(name, archive)]))
    return json_response({})


def make_routes(lab):
    """Makes the repositories too. The package that tests publish is `mine`."""
    lab.world.environment["GIT_CONFIG_NOSYSTEM"] = "1"
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{DIGEST}\nsize {len(DATA)}\n"
    return {
        **make_repository(lab, "widget", {"data": DATA}),
        **make_repository(lab, "large", {"data": pointer, ".gitattributes": "data filter=lfs\n"}),
        **lfs_routes(),
        "/-/npm/v1/security/advisories/bulk": lambda _: json_response({}),
        "/mine": lambda _: json_response({}),
        "/api/v1/crates/new": lambda request: take_crate(lab, request),
    }
