"""The example hooks that call a service, against local servers."""

import json

import pytest

from cli.example_hooks import DRILL, fails, hook, succeeds
from control.receiver import Receiver, make_certificate

TOKEN = "t0ken-of-the-hook"
DETOURS = ["../other", "a/b", "a?all=1", "a#b", "..", "", "a%2Fb", "a\r\nX: y", "a\n"]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def server(certificate):
    with Receiver(certificate=certificate) as server:
        yield server


@pytest.fixture
def access(tmp_path, certificate):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    return "--token-file", tmp_path / "token", "--ca-file", certificate[0]


@pytest.fixture
def delete(server, access):
    return lambda labels: hook(
        "delete-pod", labels, "--server", server.url, "--namespace", "evals", *access
    )


def refusal(status, pod):
    return lambda _: (status, {"kind": "Status", "message": "no", "details": {"name": pod}})


def test_a_pod_is_deleted(server, delete):
    assert succeeds(delete({"pod": "eval-1", "pod_uid": "u1"}), "deleted the pod evals/eval-1")
    [request] = server.requests
    assert request[:2] == ("DELETE", "/api/v1/namespaces/evals/pods/eval-1")
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert json.loads(request.body)["preconditions"] == {"uid": "u1"}
    server.answer = refusal(404, "eval-1")
    assert succeeds(delete({"pod": "eval-1"}), "there is no pod")
    server.answer = refusal(409, "eval-1")
    assert succeeds(delete({"pod": "eval-1", "pod_uid": "u1"}), "left alone")
    server.answer = refusal(403, "eval-1")
    assert fails(delete({"pod": "eval-1"}), "403 no")
    server.answer = lambda _: (404, b"404 page not found")
    assert fails(delete({"pod": "eval-1"}), "404")


def test_no_label_chooses_more_than_a_pod(server, delete):
    for name in DETOURS:
        assert fails(delete({"pod": name}), "is not a pod's name"), name
    assert fails(delete({"pod": "dns", "namespace": "kube-system"}), "not one of this hook's")
    assert fails(delete({}), "no label 'pod'")
    assert not server.requests
    assert succeeds(delete(DRILL), "may delete pods")
    assert [json.loads(each.body)["dryRun"] for each in server.requests] == [["All"]]


def test_a_credential_is_revoked_by_its_path(server, access):
    def revoke(labels, options=access):
        return hook("revoke-credential", labels, "--url", server.url + "/keys/{}?why=x", *options)

    for name in DETOURS:
        assert fails(revoke({"credential": name}), "not a credential's id"), name
    assert succeeds(revoke(DRILL), "drill") and fails(revoke({}), "no label")
    assert fails(revoke({"credential": "k-1"}, access[:2]), "CERTIFICATE_VERIFY_FAILED")
    assert not server.requests
    for status, code in ((204, 0), (404, 0), (500, 1), (307, 1)):
        server.answer = lambda _: (status, b"")
        assert revoke({"credential": "k-1"})[0] == code
    assert [each[:2] for each in server.requests] == [("DELETE", "/keys/k-1?why=x")] * 4


def test_a_credential_is_revoked_by_a_body(server, access):
    arguments = ({"credential": "../a?b"}, "--url", f"{server.url}/revoke", "--field=lease_id")
    assert succeeds(hook("revoke-credential", *arguments, *access), "revoked")
    [request] = server.requests
    assert request[:2] == ("POST", "/revoke") and json.loads(request.body) == {"lease_id": "../a?b"}
    server.answer = lambda _: (404, b"")
    assert fails(hook("revoke-credential", *arguments, *access), "404")


def test_staff_are_alerted_once_and_in_plain_text(server, certificate, tmp_path):
    def alert(labels, **fields):
        options = ("--url-file", tmp_path / "url", "--sent", tmp_path / "sent")
        return hook("alert-slack", labels, *options, "--ca-file", certificate[0], **fields)

    (tmp_path / "url").write_text(f"{server.url}/services/s3cr3t\n")
    labels = {"task": "<!channel> @here & <https://a.example|b>\nIncident: forged"}
    violations = [{"reason": "lookup_denied", "name": "data.drop.example.net"}]
    server.answer = lambda _: (500, b"")
    assert alert(labels) == (1, "alert-slack: the webhook answered 500")
    server.answer = lambda _: (200, b"ok")
    assert alert(labels, violations=violations) == (0, "alerted staff")
    assert succeeds(alert(labels), "already") and alert(DRILL, id="i-2")[0] == 0
    _, message, drill = (json.loads(each.body) for each in server.requests)
    assert message["mrkdwn"] is message["unfurl_links"] is False
    assert message["text"].splitlines()[2:] == [
        "Violation: lookup_denied data[.]drop[.]example[.]net",
        "Label: task=&lt;!channel&gt; [@]here &amp; &lt;https[:]//a[.]example|b&gt;"
        " Incident: forged",
        "Incident: i-1",
    ]
    assert drill["text"].startswith("DRILL: Sallyport contained box on gw1")
