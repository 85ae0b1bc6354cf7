"""What `check` says of a policy with `private_data: true`."""

import re

import pytest

BOTH = re.compile("untrusted content through (.*), and can send data out through (.*); remove")
MIRROR = {"host": "mirror.corp.example", "private": True}
READ_ONLY = {"host": "pypi.org", "methods": ["GET"]}
CRATES = {"preset": "crates"}


def explained(rules):
    return [{"why": "a test", **({"host": r} if isinstance(r, str) else r)} for r in rules]


def site(*allow, own=(), inbound=(), **policy):
    lists = {"allow": explained(allow), "inbound": explained(inbound)}
    sandbox = {"id": "a", "addresses": "192.0.2.10", "policy": "p", "allow": explained(own)}
    return {
        "resolvers": ["198.51.100.53"],
        "policies": {"p": {"private_data": True, "contain": {"violations": 1}, **lists, **policy}},
        "sandboxes": [sandbox],
    }


@pytest.mark.parametrize(
    "config, way_in, way_out",
    [
        (
            site({"preset": "github", "inspect": False}),
            "preset github (anyone can",
            "github (it accepts uploads)",
        ),
        (site("pastebin.com"), "anyone can publish", "it accepts uploads"),
        (site("a.example"), "'a.example' (a public host)", "any request can be sent"),
        (site({"host": "a.example", "methods": "GET"}), "public host", "reads each URL"),
        (site({"host": "*.a.example", "methods": "GET"}), "wildcard", "lookups alone"),
        (site({"host": "*", "private": True}), "'*' (a wildcard)", "'*' (a wildcard"),
        (site({"host": "*.github.io", "private": True}), "wildcard", "wildcard"),
        (site({"host": "github.com", "private": True}), "anyone can publish", "uploads"),
        (site({"host": "dns.google", "methods": "GET"}), "public host", "looks up any name"),
        (site({"host": "deb.debian.org", "protocols": "tcp"}), "opaque", "opaque"),
        (site({"cidr": "203.0.113.0/28"}), "opaque", "opaque"),
        (site({"cidr": "10.0.0.0/7"}), "opaque", "opaque"),
        (site(inbound=[{"cidr": "203.0.113.9"}]), "(inbound)", "replies to inbound"),
        (site(mode="monitor"), "mode: monitor", "mode: monitor"),
        (site("a.example", limits={"total_upload": "1kB"}), "public host", "only bounds how much"),
        (site(CRATES, own=["a.example"]), "host), preset crates", "'a.example'"),
        (site(*(f"{n}.example" for n in "abcdefg")), "and 2 more", "and 2 more"),
    ],
)
def test_a_way_in_and_a_way_out_are_named(warnings, config, way_in, way_out):
    [(reads, sends)] = BOTH.findall("\n".join(warnings(config)))
    assert way_in in reads and way_out in sends


def test_each_rule_is_named_only_for_what_it_does(warnings):
    [(reads, sends)] = BOTH.findall("\n".join(warnings(site(MIRROR, CRATES, "a.example"))))
    assert reads == "preset crates (anyone can publish there), 'a.example' (a public host)"
    assert sends == "'a.example' (any request can be sent)"


@pytest.mark.parametrize(
    "config",
    [
        site(),
        site(MIRROR, {"host": "*.corp.example", "private": True}, {"cidr": "10.1.0.0/24"}),
        site({"preset": "debian"}, {"preset": "ubuntu"}, CRATES, {"preset": "maven"}, READ_ONLY),
        site(CRATES, own=[MIRROR], inbound=[{"cidr": "10.0.0.9"}]),
        site("a.example", deny=["a.example"]),
        site("*", private_data=False),
    ],
)
def test_without_both_it_is_silent(warnings, config):
    assert not BOTH.search("\n".join(warnings(config)))


def test_each_entry_without_a_why_is_named_once(warnings):
    config = """\
resolvers: [198.51.100.53]
policies:
  p:
    private_data: true
    contain: {violations: 1}
    allow:
      - {preset: debian}
      -
      - {preset: ubuntu, why: packages}
      - {host: a.corp, private: true, why: " "}
    deny: [b.corp]
    inbound: [{cidr: 10.0.0.9}]
sandboxes: [{id: a, addresses: 192.0.2.10, policy: p, allow: [{host: c.corp, private: true}]}]
"""
    assert [warning.partition(" has no 'why'")[0] for warning in warnings(config)] == [
        "sallyport.yaml:7: warning: policies.p.allow[0]: 'debian'",
        "sallyport.yaml:10: warning: policies.p.allow[3]: 'a.corp'",
        "sallyport.yaml:12: warning: policies.p.inbound[0]: '10.0.0.9'",
        "sallyport.yaml:13: warning: sandboxes[0].allow[0]: 'c.corp'",
    ]
    assert warnings(config.replace("private_data: true", "private_data: false")) == []


@pytest.mark.parametrize("name", ["github", "npm", "huggingface", "anthropic"])
def test_a_preset_that_only_reads_is_no_way_out(warnings, name):
    assert warnings(site({"preset": name})) == []


@pytest.mark.parametrize(
    "rule",
    [
        {"preset": "crates", "access": "write"},
        {"preset": "anthropic", "sandbox_keys": True},
        {"preset": "anthropic", "server_tools": ["web_fetch"]},
    ],
)
def test_an_option_that_opens_a_preset_is_a_way_out(warnings, rule):
    [warning] = warnings(site(rule, limits={"total_upload": "2GB"}))
    assert f"out through preset {rule['preset']} (it accepts uploads" in warning
