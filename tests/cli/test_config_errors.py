"""Each mistake in a configuration gets one error, which names its place and its cause."""

import pytest

from support.replay import sallyport


def test_every_error_is_reported_in_the_order_of_its_line(errors):
    config = """\
sandboxes:
  - {id: a, addresses: [192.0.2.10], policy: codnig}
resolver: [198.51.100.53]
policies:
  coding:
    mode: moniter
    allow:
      - {hots: a.example}
      - {preset: pipy}
"""
    assert [error.removeprefix("sallyport.yaml:") for error in errors(config)] == [
        "2: error: sandboxes[0].policy: unknown policy 'codnig'; did you mean 'coding'?",
        "3: error: unknown key 'resolver'; did you mean 'resolvers'?",
        "6: error: policies.coding.mode: unknown mode 'moniter'; did you mean 'monitor'?",
        "8: error: policies.coding.allow[0]: unknown key 'hots'; did you mean 'host'?",
        "9: error: policies.coding.allow[1].preset: unknown preset 'pipy'; did you mean 'pypi'?",
    ]


def test_other_commands_give_the_first_error_in_one_line(run):
    done = run("explain", "dhcp: maybe\nworkers: 0\n", "--sandbox", "a", "a.example:443")
    assert done.returncode == 2
    assert done.stderr == (
        "sallyport: sallyport.yaml:1: dhcp: expected true or false, found 'maybe'"
        " (and 1 more, which 'sallyport check' shows)\n"
    )


@pytest.mark.parametrize(
    "rule, cause",
    [
        ("203.0.113.0/28", 'write {cidr: "203.0.113.0/28", ports: [PORT]}'),
        ("{host: 203.0.113.1}", 'write {cidr: "203.0.113.1"'),
        ("a.example:8443", 'write {host: "a.example", ports: [8443]}'),
        ("{cidr: 203.0.113.9/28}", "write 203.0.113.0/28 for the range, or 203.0.113.9 for"),
        ("{cidr: 203.0.113.0/33}", "not an address or range"),
        ("{cidr: '::ffff:203.0.113.1'}", "not an address or range"),
        ("203.0.113.256", "neither a host name nor an address"),
        ("'203.0.*'", "neither a host name nor an address"),
        ("a.example/simple", "a path goes in an http:// URL"),
        (".example.com", 'begin with "*."'),
        ("'**.example.com'", 'has "**"'),
        ("a..example", "not a host name"),
        ("a" * 64 + ".example", "not a host name"),
        ("a." * 127 + "example", "longer than a host name"),
        ("“a.example”", "not a valid international host name"),
        ("'bü*.example'", "international"),
        ("https://203.0.113.1", 'write {cidr: "203.0.113.1", ports: [443]}'),
        ("'http://[2001:db8::1]:81/'", 'write {cidr: "2001:db8::1", ports: [81]}'),
        ("https://me@a.example", "user name"),
        ("https://a.example:0", "no port from 1 to 65535"),
        ("ftp://a.example", "scheme"),
        ("'http://a.example/x?y=1'", "query"),
        ("http://a.example:53", "no rule opens port 53"),
        ("{cidr: 203.0.113.1, ports: [53, 53]}", "no rule opens port 53"),
        ("{host: a.example, ports: [0]}", "not a port"),
        ("{host: a.example, ports: [65536]}", "not a port"),
        ("{host: a.example, ports: [90-80]}", "not a port"),
        ("{host: a.example, ports: [0443]}", "not a port"),
        ("{cidr: 203.0.113.1, ports: []}", "is empty"),
        ("{cidr: 203.0.113.1, ports: null}", "is empty"),
        ("{host: a.example, methods: [null]}", "is empty"),
        ("{host: a.example, apps: []}", "is empty"),
        ("{host: a.example, protocols: [icmp], ports: [1]}", "icmp has no ports"),
        ("{host: a.example, protocols: [tsl]}", "did you mean 'tls'?"),
        ("{cidr: 203.0.113.1, protocols: [tls]}", "only tcp, udp and icmp"),
        ("{host: a.example, methods: [GET], protocols: [tls, http]}", "only in plain http"),
        ("{host: a.example, methods: [connect]}", "CONNECT never crosses"),
        ("{host: a.example, methods: [GET HEAD]}", "not an HTTP method"),
        ("{host: a.example, paths: [simple]}", "must begin with '/'"),
        ("{host: a.example, paths: ['/a/*']}", "has a '*'"),
        ("{host: a.example, paths: [/a/%2e%2e/b]}", "'..' segment"),
        ("{host: a.example, paths: [/a b]}", "percent-encode"),
        ("{host: a.example, depth: 1}", "first label is *"),
        ("{host: '*.a.example', depth: 0}", "from 1 to 127"),
        ("{host: a.example, apps: [shh]}", "did you mean 'SSH'?"),
        ("{host: a.example, apps: [Unknown]}", "unknown nDPI application"),
        ("{host: a.example, dns_types: [SVR]}", "did you mean 'SRV'?"),
        ("{host: a.example, addresses: [203.0.113.0/24]}", "not a single IP address"),
        ("{host: a.example, limits: {runtime: 1h}}", "only a policy has this limit"),
        ("{host: a.example, cidr: 203.0.113.1}", "'cidr' makes no sense on a host rule"),
        ("{cidr: 203.0.113.1, private: true}", "'private' makes no sense on a cidr rule"),
        ("{cidr: 203.0.113.1, methods: [GET]}", "'methods' makes no sense on a cidr rule"),
        ("{preset: npm, ports: [1]}", "'ports' makes no sense on a preset rule"),
        ("{ports: [1]}", "needs 'host', 'cidr' or 'preset'"),
        ("{host: null}", "has no value"),
        ("[a.example]", "found a list"),
        (f"{{host: a.example, ports: {list(range(1000, 1257))}}}", "the limit is 256"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_rule(errors, rule, cause):
    [error] = errors(f"policies:\n  p:\n    allow:\n      - {rule}\n")
    assert error.startswith("sallyport.yaml:4: error: policies.p.allow[0]")
    assert cause in error


@pytest.mark.parametrize(
    "policy, cause",
    [
        ("deny: [{host: a.example, ports: [443]}]", "makes no sense on a host rule under 'deny'"),
        ("deny: [https://a.example]", 'write just "a.example"'),
        ("deny: [{preset: npm}]", "'deny' takes no preset"),
        ("ignore: [{preset: npm, limits: {flow_upload: 1}}]", "makes no sense"),
        ("inbound: [a.example]", "{cidr: RANGE, ports: [PORT]}"),
        ("inbound: [192.0.2.200]", 'write {cidr: "192.0.2.200"'),
        ("inbound: [{host: a.example}]", "'inbound' takes no host"),
        ("allow: {preset: npm}", "expected a list, found a mapping"),
        ("contain: {violations: 0}", "from 1 to 1000"),
        ("contain: true", "expected a mapping"),
        ("limits: {flow_upload: null}", "has no value"),
        ("limits: {flow_upload: -1}", "not a size"),
        ("limits: {flow_upload: 5 megs}", "not a size"),
        ("limits: {flow_upload: 1.000}", "not a size"),
        ("limits: {flow_upload: '1,5MB'}", "not a size"),
        ("limits: {upload_rate: 10Mb}", "not a size"),
        ("limits: {flow_upload: 99999999999999999999999GB}", "from 0 to 1000TB"),
        ("limits: {runtime: 1M}", "not a duration"),
        ("limits: {runtime: 1h30m}", "not a duration"),
        ("limits: {runtime: 0}", "from 1ms to 3650d"),
        ("limits: {lookups: 1.5}", "not a whole number"),
        ("limits: {connection_rate: 0}", "out of range"),
        ("whatever: 1", "(of mode, reveal, allow, deny, ignore, inbound, limits, contain, "),
        ("Allow: []", "did you mean 'allow'?"),
        ("private_data: secret", "true or false"),
    ],
)
def test_a_bad_policy(errors, policy, cause):
    [error] = errors(f"policies:\n  p:\n    {policy}\n")
    assert error.startswith("sallyport.yaml:3: error: policies.p") and cause in error


@pytest.mark.parametrize(
    "setting, cause",
    [
        ("api: {listen: '0.0.0.0:8470'}", "set 'tls', or 'insecure: true'"),
        ("api: {listen: '[::]:8470', insecure: false}", "is not loopback"),
        ("api: {listen: 127.0.0.1}", "not an IP address with a port"),
        ("api: {listen: '127.0.0.1:65536'}", "not an IP address with a port"),
        ("api: {listen: 'gw.example:8470'}", "not an IP address with a port"),
        ("api: {tls: {key: a}}", "'certificate' is missing"),
        ("redis: {}", "'url' is missing"),
        ("redis: {url: 'redis://user:@localhost'}", "there is no password"),
        ("redis: {url: 'unix://redis.sock'}", "needs a full path"),
        ("redis: {url: 'redis://localhost', max_length: 0}", "out of range"),
        ("ports: {sandbox: {interface: a}}", "'world' is missing"),
        ("ports: {sandbox: {interface: a}, wrold: {interface: b}}", "did you mean 'world'?"),
        ("ports: {sandbox: {interface: a}, world: {interface: a}}", "the sandbox port too"),
        ("ports: {sandbox: {interface: a}, world: {}}", "exactly one of"),
        ("ports: {sandbox: {interface: a}, world: {interface: b, vdev: c}}", "exactly one of"),
        ("ports: {sandbox: {interface: a}, world: {interface: 'b,c=1'}}", "must be letters"),
        ("ports: {sandbox: {interface: a}, world: {interface: abcdefghijklmnop}}", "15 bytes"),
        ("ports: {sandbox: {interface: a}, world: {pci: 3b}}", "not a PCI address"),
        ("ports: {sandbox: {interface: a}, world: {vdev: b, driver: af_xdp}}", "only with"),
        ("ports: {sandbox: {interface: a, driver: af-xdp}, world: {vdev: b}}", "'af_xdp'?"),
        ("workers: 65", "from 1 to 64"),
        ("workers: 3\ncores: [1, 2]", "is 3, but 'cores' lists 2"),
        ("cores: [1, 1]", "listed twice"),
        ("capacity: {flows: 0}", "out of range"),
        ("capacity: {held_bytes: 65GiB}", "to 64GiB"),
        ("capacity: {flows: 1_000}", "plain digits"),
        ("resolvers: [dns.example]", "not a single IP address"),
        ("routers:\n- 2001:db8::", "put it in quotes"),
        ("search_domains: [a, b, c, d, e, f, g, h, i]", "the limit is 8"),
        ("state_dir: ''", "is empty"),
        ("user:", "has no value"),
        ("policies: {a/b: {}}", "must be letters"),
    ],
)
def test_a_bad_setting(errors, setting, cause):
    [error] = errors(setting + "\n")
    assert cause in error


def box(id="a", addresses="192.0.2.10", **more):
    return {"id": id, "addresses": addresses, "policy": "p", **more}


def network(name="lab", cidr="198.18.0.0/16", **more):
    return {"name": name, "cidr": cidr, "policy": "p", **more}


SITE = {"resolvers": ["198.51.100.53"], "routers": ["192.0.2.1"], "policies": {"p": {}}}


@pytest.mark.parametrize(
    "sandboxes, networks, cause",
    [
        ([box(), box(addresses="192.0.2.11")], [], "duplicate sandbox 'a'"),
        ([box(), box("b", vlan=7)], [], "192.0.2.10 overlaps 192.0.2.10 of sandbox 'a'"),
        ([box(), box("b", "192.0.2.8/29")], [], "192.0.2.8/29 overlaps 192.0.2.10 of sandbox 'a'"),
        ([box("a", "2001:db8::/32"), box("b", "2001:db8:f::1")], [], "overlaps 2001:db8::/32"),
        ([box(addresses="192.0.2.1")], [], "one of 'routers'"),
        ([box(addresses="198.51.100.53")], [], "one of 'resolvers'"),
        ([box(addresses="224.0.0.1")], [], "cannot be the source"),
        ([box(addresses="::")], [], "cannot be the source"),
        ([box(addresses="64:ff9b::c000:20a")], [], "NAT64"),
        ([box(addresses="192.0.2.10/24")], [], "host bits"),
        ([box(addresses=[])], [], "is empty"),
        ([box("../a")], [], "must be letters"),
        ([box(vlan=4095)], [], "from 1 to 4094"),
        ([box(mac="02:00:00:00:00")], [], "not a MAC address"),
        ([box(mac="01:00:5e:00:00:01")], [], "multicast"),
        ([box(labels={"a": ["b"]})], [], "expected a single value"),
        ([box(labels={"a": "b" * 257})], [], "longer than 256"),
        ([{"id": "a", "policy": "p"}], [], "'addresses' is missing"),
        ([box("lab-198.18.0.1")], [network()], "network 'lab' could give the id"),
        ([box("lab-02:00:00:00:00:01")], [network(key="mac")], "could give the id"),
        ([], [network(), network("b", "198.18.7.0/24")], "of network 'lab'"),
        ([], [network(), network(cidr="198.19.0.0/16")], "duplicate network 'lab'"),
        ([], [network(key="adress")], "did you mean 'address'?"),
    ],
)
def test_bad_sandboxes_and_networks(errors, sandboxes, networks, cause):
    [error] = errors({**SITE, "sandboxes": sandboxes, "networks": networks})
    assert cause in error


def test_what_only_looks_like_a_clash_is_fine(run):
    sandboxes = [box("a", "192.0.2.0/24"), box("b", "198.18.0.1"), box("lab-198.19.0.1", "::/0")]
    done = run("check", {**SITE, "sandboxes": sandboxes, "networks": [network()]})
    assert done.returncode == 0 and "3 sandboxes, 1 network" in done.stdout


def test_sandboxes_must_fit_the_capacity(errors):
    sandboxes = [box(), box("b", "192.0.2.11")]
    [error] = errors({**SITE, "capacity": {"sandboxes": 1}, "sandboxes": sandboxes})
    assert "capacity.sandboxes is 1" in error


def test_control_characters_are_made_visible(errors):
    [error] = errors({"policies": {"p": {"\x1b[2J\n\x9b": 1}}})
    assert r"unknown key '\x1b[2J\x0a\u009b'" in error


def test_errors_beyond_a_thousand_are_counted(errors):
    found = errors({"policies": {"p": {"allow": ["!"] * 1005}}})
    assert len(found) == 1001 and found[-1] == "sallyport.yaml: error: 5 more are not shown"


@pytest.mark.parametrize(
    "path, cause",
    [
        ("nowhere.yaml", "No such file"),
        (".", "Is a directory"),
        ("/dev/zero", "larger than 64 MiB"),
    ],
)
def test_an_unreadable_file(tmp_path, path, cause):
    done = sallyport(tmp_path, "check", "--config", path)
    assert done.returncode == 2 and done.stderr.startswith(f"{path}: ") and cause in done.stderr


@pytest.mark.parametrize(
    "redis, cause",
    [
        ("redis://:sesame@localhost", "expected a mapping"),
        ("{'redis://:sesame@localhost'}", "unknown key on line 1"),
        ("{url: 'rediss://:sesame@localhost'}", "no TLS"),
        ("{url: 'http://:sesame@localhost'}", "must be redis://"),
        ("{url: 'redis://:sesame'}", "bad host or port"),
        ("{url: 'redis://:sesame%@localhost'}", "bad escape"),
        ("{url: 'redis://:sesame%00@localhost'}", "bad escape"),
        ("{url: 'redis://localhost/0?password=sesame'}", "database's number"),
        ("{url: 'redis://:sesame@localhost', password: sesame}", "the password once"),
        ("{url: 'redis://localhost', password: *sesame}", "in quotes"),
        ("{url: 'redis://localhost', password: !sesame }", "YAML tags"),
        ("{url: 'redis://localhost', password: open,sesame}", "unknown key"),
        ("{url: 'redis://localhost', password: {'open:sesame'}}", "in quotes"),
    ],
)
def test_no_error_shows_the_redis_password(errors, redis, cause):
    [error] = errors(f"redis: {redis}\n")
    assert cause in error and "sesame" not in error
