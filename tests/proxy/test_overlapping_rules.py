"""Which rule decides a real request, where several match its name."""

import pytest

from proxy.common import HOST, PLACEHOLDER, SECRETS, SITE, VERSIONS, targets


@pytest.mark.parametrize("wide", [HOST, {"host": HOST, "protocols": ["tcp"]}], ids=["bare", "tcp"])
def test_an_undecrypted_rule_does_not_reopen_an_inspected_name(origin, new_box, wide):
    box = new_box(wide, f"{SITE}/public/")
    assert box.fetch(f"{SITE}/public/a").status == 200
    assert box.fetch(f"{SITE}/private").json["reason"] == "path_denied"
    assert targets(origin) == [("GET", "/public/a")]


def test_a_broad_rule_cancels_no_credential_or_limit(origin, new_box):
    narrow = {"host": HOST, "paths": ["/v1"], "credential": "key", "limits": {"request_size": 4}}
    box = new_box({"host": "*.example.com", "inspect": True}, narrow)
    assert box.post(f"{SITE}/v1/a", b"1234").status == 200
    for path in ("/v1/a", "//v1/a", "/%761/a", "/a/../v1/a"):
        assert box.post(SITE + path, b"12345").status != 200
    assert box.post(f"{SITE}/v2", b"12345").status == 200
    assert box.fetch(f"{SITE}/v2", "--header", f"x-api-key: {PLACEHOLDER}").status == 200
    keys = [(request.target, request.headers.get("x-api-key")) for request in origin.requests]
    assert keys == [("/v1/a", SECRETS["key"]), ("/v2", None), ("/v2", None)]


@pytest.mark.parametrize("version", VERSIONS)
def test_an_override_counts_as_the_method_and_head_goes_with_get(origin, new_box, version):
    box = new_box({"host": HOST, "inspect": True, "methods": ["GET"]})
    option = VERSIONS[version]
    assert box.fetch(f"{SITE}/", option, "--head").status == 200
    by_header = box.fetch(f"{SITE}/", option, "--header", "X-HTTP-Method-Override: DELETE")
    by_query = box.fetch(f"{SITE}/?_method=delete", option)
    assert by_header.json["reason"] == by_query.json["reason"] == "method_denied"
    assert targets(origin) == [("HEAD", "/")]
