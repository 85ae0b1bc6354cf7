"""Bundles, as tar, tshark, OpenSSL and `sallyport verify` see them."""

import hashlib
import io
import json
import os
import re
import signal
import subprocess
import tarfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from api.capture_export import Export, tool
from api.common import BOX, DATABASE, has, refused_start, restart, send
from api.incident_helpers import Recorder, contain, only_incident
from api.test_capture import say_a_forbidden_hello
from api.test_cli_commands import Shell
from live.common import Call
from netns_lab import address_plan as plan
from netns_lab.wait import until

MANUAL = Path(__file__).parents[2] / "docs" / "evidence.md"
FILES = """incident.json sandbox.json policy.json flows.jsonl events.jsonl packets.pcapng report.txt
    SHA256SUMS SHA256SUMS.sig""".split()


def route(incident):
    return f"/v1/incidents/{incident}/bundle"


def state_file(gateway, name):
    return gateway.token_file.with_name(name)


class Bundle:
    def __init__(self, api, incident):
        self.gateway, self.root = api.gateway, f"incident-{incident}"
        with closing(api.connection()) as connection:
            connection.request("GET", route(incident), headers=api.credentials)
            response = connection.getresponse()
            self.bytes = response.read()
        assert response.status == 200, self.bytes
        api.contract.content("GET", route(incident), 200, response.headers)
        with tarfile.open(fileobj=io.BytesIO(self.bytes)) as tar:
            self.files = {Path(each.name).name: tar.extractfile(each).read() for each in tar}
        self.report = self.files["report.txt"].decode()
        self.gaps = self.report.partition("Losses and gaps")[2]
        assert self.check(self.bytes) == []

    def verify(self, path, key=None):
        key = key or state_file(self.gateway, "bundle.pub")
        command = [self.gateway.binary, "verify", path, "--key", key]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr
        return done

    def problems(self, path, key=None):
        done = self.verify(path, key)
        *problems, last = done.stdout.splitlines()
        assert (done.returncode, last.startswith("verified")) == (bool(problems), not problems)
        return problems

    def check(self, content, key=None):
        (self.gateway.home / "bundle.tar").write_bytes(content)
        return self.problems(self.gateway.home / "bundle.tar", key)

    def repack(self, changes={}, more=(), root=None, **options):
        """A change to None leaves the file out."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", **options) as tar:
            for name, content in (self.files | changes).items():
                if content is not None:
                    entry = member(f"{root or self.root}/{name}", size=len(content))
                    tar.addfile(entry, io.BytesIO(content))
            for entry in more:
                tar.addfile(entry)
        return packed.getvalue()

    def has_row(self, *cells):
        return any(line.split() == list(map(str, cells)) for line in self.report.splitlines())


def member(name, **fields):
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry


def detect(api, sandbox="box", summary="It was odd."):
    return api.call("POST", "/v1/incidents", {"summary": summary, "sandbox": sandbox})["id"]


@pytest.fixture
def bundle(api):
    api.register("box", 10)
    return Bundle(api, contain(api, "box"))


def test_a_bundle_tells_what_happened_and_outlasts_its_sandbox(gateway, start, box, neighbour):
    Recorder(gateway)
    api = start()
    api.put_policy("work", allow=[plan.FILES], contain={"violations": 1})
    api.register("box", 10, "work", labels={"run": "7"})
    api.register("neighbour", 11)
    neighbour.resolve(plan.GIT)
    assert box.curl(f"http://{plan.FILES}/digest").returncode == 0
    say_a_forbidden_hello(box)
    incident = only_incident(api, "box")
    definitions = api.get(f"/v1/incidents/{incident['id']}/definitions")
    api.put_policy("work")

    bundle = Bundle(api.with_new_token("viewer"), incident["id"])
    assert list(bundle.files) == FILES
    assert json.loads(bundle.files["incident.json"]) == incident
    assert {name: json.loads(bundle.files[f"{name}.json"]) for name in definitions} == definitions
    events = [json.loads(line) for line in bundle.files["events.jsonl"].splitlines()]
    assert events == api.get(f"/v1/incidents/{incident['id']}/events")["events"][: len(events)]
    assert {"sandbox", "dns", "http", "flow", "alert"} <= {each["event_type"] for each in events}

    packets = gateway.home / "packets.pcapng"
    packets.write_bytes(bundle.files["packets.pcapng"])
    rows = Export(packets, None).fields("tls.handshake.extensions_server_name", "frame.comment")
    [comment] = [comment for name, comment in rows if name == plan.FORBIDDEN]
    assert comment.startswith("verdict=deny reason=name_denied sandbox=box")
    assert all("sandbox=box " in comment for _, comment in rows)

    [alert] = [each for each in events if each.get("alert", {}).get("category") == "name_denied"]
    [web] = [each for each in events if "flow" in each and each.get("dest_port") == 80]
    sizes = web["flow"]["bytes_toserver"], web["flow"]["bytes_toclient"]
    assert bundle.has_row(1, "deny", "name_denied", "TCP", alert["dest_ip"], 443, plan.FORBIDDEN)
    assert bundle.has_row(1, *sizes, "allow", "TCP", "http", web["dest_ip"], 80, plan.FILES)
    assert bundle.has_row(1, "allow", "no", 0, 0, "-", "GET", plan.FILES, "-")
    assert bundle.has_row("record", "ok", 1, 0, incident["hooks"][0]["finished_at"], "-")
    assert f" {len(rows)} packets" in bundle.report and f" {len(events)} events" in bundle.report
    assert incident["summary"] in bundle.report and "None is known." in bundle.gaps

    [audit] = [each for each in api.events(type="audit") if each["action"] == "incident.bundle"]
    manifest_digest = hashlib.sha256(bundle.files["SHA256SUMS"]).hexdigest()
    has(
        audit["audit"], action="incident.bundle", token="viewer", note=f"manifest={manifest_digest}"
    )

    api.call("POST", f"/v1/incidents/{incident['id']}/close", {"note": "a typo"})
    api.call("DELETE", BOX)
    restart(gateway)
    later = Bundle(api, incident["id"])
    assert later.files["events.jsonl"].startswith(bundle.files["events.jsonl"])
    assert later.has_row("status", "closed") and "a typo" in later.report
    assert f" {len(rows)} packets" in later.report

    shell = Shell(api)
    assert shell(f"incidents bundle {incident['id']} -o saved.tar") == ""
    assert (gateway.home / "saved.tar").stat().st_mode & 0o777 == 0o600
    assert shell("verify saved.tar").startswith(f"verified: 7 files of incident {incident['id']}")
    assert "none" in shell.refusal("incidents bundle none -o none.tar")
    assert not list(gateway.home.glob("none.tar*"))
    assert not list(gateway.token_file.parent.glob("bundle-*"))


def test_the_report_states_what_is_missing_and_shows_hostile_text(api):
    api.put_policy("toolless", contain={"tool_violations": 1})
    api.register("box", 10, "toolless")
    api.call("POST", f"{BOX}/tool-calls", {"tool": "a\x1b[2J\u202e\nb"})
    bundle = Bundle(api, only_incident(api, "box")["id"])
    assert r"a\x1b[2J\u202e\x0ab" in bundle.report and bundle.report.isascii()
    assert "\x1b" not in bundle.report and "There are no packets" in bundle.gaps

    api.register("gone", 11)
    api.call("DELETE", "/v1/sandboxes/gone")
    restart(api.gateway, signal.SIGTERM)
    incident = detect(api, "gone")
    bundle = Bundle(api, incident)
    assert bundle.files["sandbox.json"] == b"null\n" and "had gone before" in bundle.gaps
    assert "earliest are gone" not in bundle.gaps

    api.call("POST", f"/v1/incidents/{incident}/close", {"note": "x"})
    assert api.gateway.stop() == 0
    for segment in api.gateway.journal.iterdir():
        segment.unlink()
    api.gateway.start()
    assert "earliest are gone" in Bundle(api, incident).gaps


def test_verify_names_each_kind_of_tampering(bundle):
    check, repack, root = bundle.check, bundle.repack, bundle.root
    forged = "bad signature: SHA256SUMS was changed, or was not signed with this key"
    assert check(repack()) == check(repack(root=".")) == []
    for name in FILES[:-2]:
        assert check(repack({name: bundle.files[name] + b" "})) == [f"changed: {name}"]
    for name in FILES:
        assert check(repack({name: None})) == [f"missing: {name}"]
    assert check(repack({"\x1b[2J\nverified": b""})) == [r"added: \x1b[2J\x0averified"]
    assert check(repack({"SHA256SUMS.sig": bytes(64)})) == [forged]
    assert check(repack({"SHA256SUMS": b"#" * 5_000_000}))[1] == "not a manifest: SHA256SUMS"

    old, new = (hashlib.sha256(text).hexdigest() for text in (bundle.files["report.txt"], b"fine"))
    sums = bundle.files["SHA256SUMS"].replace(old.encode(), new.encode())
    assert check(repack({"report.txt": b"fine", "SHA256SUMS": sums})) == [forged]

    assert "repeated: report.txt" in check(repack(more=[member(f"{root}/report.txt")]))
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.DIRTYPE):
        odd = member(f"{root}/flows.jsonl", type=kind, linkname="policy.json")
        assert "flows.jsonl" in check(repack({"flows.jsonl": None}, [odd]))[0]
    for path in ("../x", "/x", "x", "other/report.txt"):
        assert check(repack(more=[member(path)])) == [f"added: {path}"]
    assert "missing: SHA256SUMS" in check(repack(root=".."))
    assert check(repack(pax_headers={"path": "x"})) == ["not a plain file: incident.json"]
    many_sandboxes = [member(f"{root}/{n}") for n in range(1000)]
    assert check(repack(more=many_sandboxes))[0] == "damaged: it has more than 256 entries"
    assert check(bundle.bytes * 2) == ["damaged: something follows the end of the archive"]
    for length in (600, len(bundle.bytes) // 2, -2048, -1024, -1):
        assert check(bundle.bytes[:length])[0].startswith("damaged: it is cut short")

    home = bundle.gateway.home
    check(bundle.bytes)
    tool("tar", "-C", home, "-xf", home / "bundle.tar")
    folder = home / root
    assert bundle.problems(folder) == []
    (folder / "report.txt").write_text("fine")
    (folder / "policy.json").rename(home / "policy.json")
    (folder / "policy.json").symlink_to(home / "policy.json")
    (folder / "events.jsonl").unlink()
    os.mkfifo(folder / "pipe")
    assert bundle.problems(folder) == [
        "not a plain file: policy.json",
        "missing: events.jsonl",
        "changed: report.txt",
        "added: pipe",
    ]
    for path in (home / "absent", folder / "report.txt", folder / "pipe"):
        done = bundle.verify(path)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def with_header_bytes(archive, offset, replacement):
    start = offset - offset % 512
    archive = bytearray(archive)
    archive[offset : offset + len(replacement)] = replacement
    archive[start + 148 : start + 156] = b" " * 8
    archive[start + 148 : start + 155] = b"%06o\0" % sum(archive[start : start + 512])
    return bytes(archive)


def test_verify_refuses_a_header_that_tar_reads_otherwise(bundle, tmp_path):
    """To libarchive the size is 0, and to GNU tar it takes in the next entry's header."""
    name = f"{bundle.root}/flows.jsonl"
    filling = member(bundle.root, type=tarfile.DIRTYPE, linkname="forged")
    archive = bundle.repack({"flows.jsonl": None}, [member(name), filling])
    assert bundle.check(archive) == []
    header = archive.index(name.encode() + b"\0")
    forged = with_header_bytes(archive, header + 124, b"\0" + b"0000001000")
    (tmp_path / "forged.tar").write_bytes(forged)
    assert "forged" in tool("tar", "-xOf", tmp_path / "forged.tar", name)
    expected_error = f"damaged: tar programs would differ on the header of {name}"
    assert bundle.check(forged) == [expected_error]
    moved = with_header_bytes(bundle.bytes, 345, b"elsewhere")
    assert bundle.check(moved)[0].startswith("damaged: tar programs would differ")


def test_the_manual_s_recipe_needs_no_sallyport(bundle, api, tmp_path):
    recipe = re.search(r"## Without Sallyport.*?```sh\n(.*?)```", MANUAL.read_text(), re.S)[1]
    key = api.ask("GET", "/v1/bundle-key").text

    def passes(name, content):
        (tmp_path / name).mkdir()
        (tmp_path / name / "bundle.pub").write_text(key)
        (tmp_path / name / "evidence.tar").write_bytes(content)
        return subprocess.run(["sh", "-c", recipe], cwd=tmp_path / name).returncode == 0

    assert passes("whole", bundle.bytes)
    assert not passes("changed", bundle.repack({"report.txt": b"fine"}))
    assert not passes("missing", bundle.repack({"report.txt": None}))
    assert not passes("added", bundle.repack({".more": b""}))
    assert not passes("forged", bundle.repack({"SHA256SUMS.sig": bytes(64)}))


def test_the_key_is_kept_and_never_silently_replaced(gateway, bundle):
    private, public = (state_file(gateway, f"bundle.{kind}") for kind in ("key", "pub"))
    secret, pem = private.read_bytes(), public.read_bytes()
    assert private.stat().st_mode & 0o777 == 0o600
    assert private.stat().st_uid == gateway.token_file.stat().st_uid
    assert tool("openssl", "pkey", "-pubout", "-in", private).encode() == pem
    copy = gateway.home / "copy.pem"
    copy.write_bytes(b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"))
    assert bundle.check(bundle.bytes, copy) == []
    for path, words in ((private, "is a private key"), (gateway.file, "not an Ed25519 public")):
        done = bundle.verify(gateway.home / "bundle.tar", path)
        assert done.returncode == 2 and words in done.stderr

    assert gateway.stop() == 0
    other = tool("openssl", "genpkey", "-algorithm", "ed25519").encode()
    for content, words in ((secret[:60], "bundle.key is damaged"), (other, "does not belong")):
        private.write_bytes(content)
        assert words in refused_start(gateway)
        assert (private.read_bytes(), public.read_bytes()) == (content, pem)
    private.unlink()
    assert "bundle.key is missing" in refused_start(gateway)
    public.unlink()
    gateway.start()
    assert bundle.check(bundle.bytes)[0].startswith("bad signature")

    # One that is signed anew, and carries the key for that, is still another gateway's.
    signer = serialization.load_pem_private_key(private.read_bytes(), None)
    line = f"{hashlib.sha256(public.read_bytes()).hexdigest()}  bundle.pub\n"
    sums = bundle.files["SHA256SUMS"] + line.encode()
    changes = {"SHA256SUMS": sums, "SHA256SUMS.sig": signer.sign(sums)}
    resigned = bundle.repack(changes | {"bundle.pub": public.read_bytes()})
    assert bundle.check(resigned) == []
    assert bundle.check(resigned, copy)[0].startswith("bad signature")


@pytest.mark.slow
def test_a_large_bundle_has_open_flows_and_losses_and_takes_turns(lab, gateway, start, box):
    lab.policy["allow"].append(DATABASE)
    gateway.config["capture"] = {"scope": "all", "max_size": "32MB"}
    api = start()
    api.register("box", 10)
    call = Call.place(lab, box)
    with call.client, call.server:
        send(call, 50_000_000)
        incident = detect(api)
        bundle = Bundle(api, incident)
    flows = [json.loads(line) for line in bundle.files["flows.jsonl"].splitlines()]
    [flow] = [each for each in flows if each["dest_port"] == plan.DATABASE_PORT]
    assert re.search(rf"\n  1 +{flow['flow']['bytes_toserver']} ", bundle.report)
    assert re.search(r"Capture lost \d+ packets", bundle.gaps) and len(bundle.bytes) > 10_000_000

    with ExitStack() as stack:
        for _ in range(2):
            socket = stack.enter_context(api.dial())
            socket.sendall(api.head("GET", route(incident)))
            assert socket.recv(12) == b"HTTP/1.1 200"
        assert api.status_of("GET", route(incident)) == 429
    until(lambda: api.status_of("GET", route("none")) == 404, "a place to be free")


def peak_memory(gateway):
    status = Path(f"/proc/{gateway.daemon.process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


@pytest.mark.slow
def test_a_full_disk_refuses_only_a_large_bundle(lab, gateway, start, box):
    state = Path(gateway.config["state_dir"])
    state.mkdir()
    gateway.run("mount", "-t", "tmpfs", "-o", "size=100m,mode=0750", "tmpfs", state)
    # On a disk of its own, or capture would give way and leave nothing large to bundle.
    gateway.run("mount", "--mkdir", "-t", "tmpfs", "-o", "mode=0700", "tmpfs", state / "capture")
    gateway.token_file = Path(f"/proc/{gateway.pid}/root{gateway.token_file}")
    lab.policy["allow"].append(DATABASE)
    gateway.config["capture"] = {"scope": "all", "max_size": "1GB"}
    api = start()
    api.register("box", 10)
    api.register("quiet", 11)
    call = Call.place(lab, box)
    with call.client, call.server:
        send(call, 50_000_000)
    large, small = detect(api), detect(api, "quiet")

    full = gateway.attempt("dd", "if=/dev/zero", f"of={state}/filler", "bs=1M", "count=100")
    assert "No space left" in full.stderr
    assert list(Bundle(api, small).files) == FILES
    before = peak_memory(gateway)
    for room in ("0", "0", "20M"):  # it fails at its first write to the disk, and then midway
        gateway.run("truncate", f"--size=-{room}", state / "filler")
        assert api.status_of("GET", route(large)) == 507
    gateway.run("rm", state / "filler")
    assert len(Bundle(api, large).bytes) > 40_000_000
    # The sanitizer keeps what is freed.
    assert peak_memory(gateway) - before < 30_000_000 or b"__asan" in gateway.binary.read_bytes()
    assert not list(gateway.token_file.parent.glob("bundle-*"))
