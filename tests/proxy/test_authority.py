"""The authority, and its certificates before real verifiers."""

import json
import os
import signal
import ssl
import time
from datetime import timedelta

import pytest
from cryptography import x509

from api.clients import Client
from api.common import refused_start, restart
from live.common import thread_statuses
from netns_lab import address_plan as plan
from netns_lab.authority import make_authority
from netns_lab.wait import until
from proxy.common import HOST, SITE, Box

INSPECTED = {"host": HOST, "inspect": True}
LONG_NAME = f"{'a' * 63}.{'b' * 63}.{'c' * 40}.example.com"
NAMES = [LONG_NAME]
DAY = 24 * 3600


def verify_strictly(box, name=HOST):
    """Python, OpenSSL and GnuTLS each verify what the proxy shows. Returns the certificate."""
    with box.tls(name) as connection:
        der = connection.getpeercert(binary_form=True)
    trusted = box.lab.trusted
    for behind in (0, 300 * DAY):
        box.machine.run(
            *("openssl", "s_client", "-connect", f"{name}:443", "-verify_return_error"),
            *("-CAfile", trusted, "-no-CApath", "-no-CAstore", "-partial_chain", "-x509_strict"),
            *("-purpose", "sslserver", "-auth_level", "2", "-verify_hostname", name),
            *("-servername", name, "-attime", str(int(time.time() - behind))),
        )
    box.machine.run("gnutls-cli", f"--x509cafile={trusted}", name)
    return x509.load_der_x509_certificate(der)


@pytest.mark.parametrize("name", [HOST, LONG_NAME], ids=["short", "long"])
def test_strict_verifiers_accept_a_certificate_even_with_a_clock_behind(new_box, name):
    box = new_box({"host": name, "inspect": True})
    leaf = verify_strictly(box, name)
    assert leaf.not_valid_after - leaf.not_valid_before < timedelta(398)
    root = x509.load_pem_x509_certificate(box.lab.trusted.read_bytes())

    def extension(certificate, kind):
        return certificate.extensions.get_extension_for_class(kind).value

    issuer_id = extension(leaf, x509.AuthorityKeyIdentifier).key_identifier
    assert issuer_id == extension(root, x509.SubjectKeyIdentifier).digest
    assert list(extension(leaf, x509.ExtendedKeyUsage)) == [x509.ExtendedKeyUsageOID.SERVER_AUTH]
    assert not extension(leaf, x509.BasicConstraints).ca


def test_the_file_the_api_and_the_command_give_one_certificate(lab):
    gateway, text = lab.gateway, lab.trusted.read_text()
    assert text.startswith("-----BEGIN CERTIFICATE") and text.count("-----BEGIN") == 1
    assert Client(gateway).with_new_token("viewer").ask("GET", "/v1/ca").text == text
    command = (gateway.binary, "ca", "--config", gateway.file)
    assert gateway.run(*command) == text
    assert json.loads(gateway.run(*command, "--json")) == {"certificate": text}


def test_the_authority_outlives_a_crash_and_the_loss_of_its_certificate(own_lab):
    gateway = own_lab.gateway
    gateway.start()
    first = gateway.ca_file.read_text()
    gateway.ca_file.unlink()
    restart(gateway, signal.SIGKILL)
    assert gateway.ca_file.read_text() == first
    assert Box(own_lab, INSPECTED).fetch(SITE).status == 200


def test_the_gateways_user_can_neither_get_the_key_nor_have_another_used(own_lab):
    """The test does in state_dir what that folder's owner could."""
    gateway = own_lab.gateway
    gateway.start()
    state, first = gateway.ca_file.parent, gateway.ca_file.read_text()
    key, user = state / "ca.key", state.stat().st_uid
    as_user = ("setpriv", f"--reuid={user}", f"--regid={state.stat().st_gid}", "--clear-groups")
    assert user != 0 and "denied" in gateway.attempt(*as_user, "cat", key).stderr

    # Each start gives the files of the capture folder to the user.
    hidden = key.rename(state / "capture" / "innocent")
    victim = gateway.home / "victim"
    victim.write_text("root's own")
    gateway.ca_file.unlink()
    gateway.ca_file.symlink_to(victim)
    assert gateway.reload() == "sallyport: reloaded"
    assert (gateway.ca_file.read_text(), victim.read_text()) == (first, "root's own")
    assert gateway.stop() == 0

    planted = make_authority(gateway.home / "planted")
    planted.key.write_text(planted.certificate.read_text() + planted.key.read_text())
    for plant in (key.symlink_to, key.hardlink_to):
        plant(planted.key)
        assert "ca.key is not a plain file that only root" in refused_start(gateway)
        key.unlink()
    os.chown(planted.key.rename(key), user, -1)
    assert "others may know its key" in refused_start(gateway)
    assert "denied" in gateway.attempt(*as_user, "cat", hidden).stderr

    hidden.rename(key)
    gateway.start()
    assert gateway.ca_file.read_text() == first


def test_a_gateway_that_keeps_roots_uid_cannot_read_the_key_even_after_a_restore(own_lab):
    gateway = own_lab.gateway
    del gateway.config["credentials"]
    key = gateway.ca_file.with_name("ca.key")
    as_gateway = ("setpriv", "--bounding-set=-all", "--clear-groups")
    for _ in ("made", "restored"):
        gateway.start()
        for thread in thread_statuses(gateway.daemon.process.pid):
            assert (thread["Uid"].split()[0], int(thread["CapPrm"], 16)) == ("0", 0)
        for command in (["cat"], ["chmod", "a+r"]):
            assert gateway.attempt(*as_gateway, *command, key).returncode != 0
        assert "BEGIN CERTIFICATE" in gateway.run(*as_gateway, "cat", gateway.ca_file)
        assert gateway.reload() == "sallyport: reloaded" and gateway.stop() == 0
        os.chown(key, 0, 0)
        key.chmod(0o600)


def test_a_reload_changes_to_a_given_intermediate_and_back(own_lab):
    gateway = own_lab.gateway
    gateway.start()
    box, own = Box(own_lab, INSPECTED), gateway.ca_file.read_text()
    root = make_authority(gateway.home / "company")
    issuer = make_authority(gateway.home / "issuer", root, use_rsa=True)
    chain = issuer.certificate.read_text() + root.certificate.read_text()
    issuer.key.write_text(issuer.key.read_text() + chain)
    gateway.config["inspection"]["ca"] = {"certificate": str(issuer.key), "key": str(issuer.key)}
    assert gateway.reload() == "sallyport: reloaded"
    assert gateway.ca_file.read_text() == box.api.ask("GET", "/v1/ca").text == chain
    own_lab.trusted = root.certificate  # so the proxy must send the intermediate
    assert verify_strictly(box).issuer == issuer.name

    gateway.config["inspection"]["ca"]["key"] = str(root.key)
    gateway.config["inspection"]["ca"]["certificate"] = str(issuer.certificate)
    assert "its key does not belong to its certificate" in gateway.reload()
    assert box.fetch(SITE).status == 200

    del gateway.config["inspection"]["ca"]
    assert gateway.reload() == "sallyport: reloaded"
    assert gateway.ca_file.read_text() == own
    assert box.fetch(SITE, trust=gateway.ca_file).status == 200


@pytest.mark.slow
def test_an_authority_that_expires_makes_the_gateway_unhealthy(own_lab):
    gateway = own_lab.gateway
    brief = make_authority(gateway.home / "brief", days=(-1, 8 / DAY))
    ca = {"certificate": str(brief.certificate), "key": str(brief.key)}
    gateway.config["inspection"]["ca"] = ca
    gateway.start()
    box = Box(own_lab, INSPECTED)
    until(lambda: box.api.status_of("GET", "/healthz") == 503, "the expiry")
    assert box.api.get("/v1/status")["proxy"]["error"] == "the authority has expired"
    with pytest.raises(ssl.SSLCertVerificationError, match="expired"):
        box.tls()
    assert gateway.stop() == 0 and "expired on" in refused_start(gateway)


@pytest.mark.slow
def test_servers_are_verified_by_the_systems_roots_and_by_trust_as_reloaded(own_lab):
    gateway, root = own_lab.gateway, own_lab.root.certificate
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    with open(bundle) as system:
        gateway.override_file(bundle, system.read() + root.read_text())
    other = make_authority(gateway.home / "other").certificate
    gateway.config["inspection"]["trust"] = str(other)
    gateway.start()
    box = Box(own_lab, {"host": plan.FILES, "inspect": True})
    site = f"https://{plan.FILES}/"
    assert box.fetch(site).status == 200

    gateway.override_file(bundle, "")
    assert gateway.reload() == "sallyport: reloaded" and box.fetch(site).status == 502
    other.write_bytes(b"\xef\xbb\xbf" + root.read_bytes().replace(b"\n", b"\r\n"))
    assert gateway.reload() == "sallyport: reloaded" and box.fetch(site).status == 200
