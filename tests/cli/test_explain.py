"""What `explain` answers, and that its advice works."""

import re

import pytest

CONFIG = """\
resolvers: [198.51.100.53]
routers: [198.18.255.254]
policies:
  p:
    allow:
      - {host: a.example, why: "the \\e model"}
      - "*.files.example"
      - {preset: npm}
      - {host: mirror.example, methods: [GET], paths: [/simple/]}
      - {host: git.example, ports: [22], protocols: [tcp], apps: [ssh]}
      - {cidr: 203.0.113.0/28, ports: [5432]}
      - {host: pinned.example, addresses: [203.0.113.99]}
      - {host: h3.example, protocols: [quic]}
      - bücher.example
      - {cidr: 192.0.2.0/24}
      - {cidr: 198.18.0.0/16}
      - {cidr: 169.254.0.0/16}
      # more
    deny: [up.files.example, 203.0.113.8/29]
    ignore: [motd.example]
  watch: {mode: monitor}
sandboxes:
  - {id: eval-1, addresses: [192.0.2.10], policy: p, allow: [own.example]}
  - {id: eval-2, addresses: [192.0.2.11, 198.18.0.9], policy: watch}
networks:
  - {name: lab, cidr: 198.18.0.0/16, policy: p}
  - {name: vms, cidr: 198.19.0.0/16, policy: p, key: mac}
"""


@pytest.fixture
def explain(run):
    def explain(target, sandbox="eval-1", config=CONFIG):
        return run("explain", config, "--sandbox", sandbox, *target.split(" "))

    return explain


@pytest.mark.parametrize(
    "target, text",
    [
        ("https://a.example/any/path", "a.example (sallyport.yaml:6)\n  why      the \\x1b model"),
        ("HTTP://A.Example.", "as http"),
        ("a.example:443", "as tls"),
        ("https://x.y.files.example", "*.files.example (sallyport.yaml:7)"),
        ("https://registry.npmjs.org", "preset npm: registry.npmjs.org (sallyport.yaml:8)"),
        ("https://own.example", "own.example (sallyport.yaml:23)"),
        ("http://mirror.example/simple/x?y#z", "mirror.example ("),
        ("mirror.example:80", "only with the rule's 'methods' and 'paths'"),
        ("git.example:22", "only if nDPI"),
        ("203.0.113.1:5432", "opaque"),
        ("[64:ff9b::203.0.113.1]:5432", "203.0.113.0/28 ("),
        ("203.0.113.99:443", "only if the hello or request names"),
        ("--protocol quic https://h3.example", "as quic"),
        ("https://BÜCHER.example", "xn--bcher-kva.example ("),
        ("198.51.100.53:53", "each query is judged"),
        ("198.18.255.254:80", "198.18.0.0/16 ("),
    ],
)
def test_the_deciding_rule_is_named(explain, target, text):
    done = explain(target)
    assert done.returncode == 0 and done.stdout.startswith("allowed: ") and text in done.stdout


@pytest.mark.parametrize(
    "target, reason",
    [
        ("https://b.example", "lookup_denied"),
        ("https://files.example", "lookup_denied"),
        ("b.example:22", "lookup_denied"),
        ("https://motd.example", "noise"),
        ("a.example:8443", "port_denied"),
        ("https://h3.example", "port_denied"),
        ("--protocol udp a.example:443", "port_denied"),
        ("--protocol quic https://a.example", "noise"),
        ("--protocol tcp a.example:443", "no_name"),
        ("https://mirror.example", "name_denied"),
        ("--method put http://mirror.example/simple/", "method_denied"),
        ("http://mirror.example", "path_denied"),
        ("http://mirror.example/other?q", "path_denied"),
        ("http://mirror.example/simple/../x", "path_denied"),
        ('http://mirror.example/"\\', "path_denied"),
        ("203.0.113.1:22", "address_denied"),
        ("https://[2001:db8::1]", "address_denied"),
        ("https://203.0.113.99", "no_name"),
        ("http://169.254.169.254/", "metadata"),
    ],
)
def test_the_missing_rule_can_be_pasted_in(explain, target, reason):
    done = explain(target)
    assert done.returncode == 1 and done.stdout.startswith(f"denied: {reason} (")
    [rule] = re.findall(r"^  missing  (.*)$", done.stdout, re.MULTILINE)
    assert explain(target, config=CONFIG.replace("# more", f"- {rule}")).returncode == 0


@pytest.mark.parametrize(
    "target, reason, text",
    [
        (
            "https://up.files.example",
            "lookup_denied",
            "deny     up.files.example (sallyport.yaml:19)",
        ),
        ("203.0.113.9:5432", "address_denied", "deny     203.0.113.8/29 ("),
        ("192.0.2.11:80", "lateral", "another sandbox"),
        ("[64:ff9b::192.0.2.11]:80", "lateral", "another sandbox"),
        ("198.18.0.1:80", "lateral", "another sandbox"),
        ("192.0.2.10:80", "noise", "the sandbox's own"),
        ("192.0.2.99:53", "resolver_denied", "configured resolvers"),
        ("a.example:53", "resolver_denied", "configured resolvers"),
        ("--method CONNECT http://a.example", "protocol_denied", "never crosses"),
    ],
)
def test_no_rule_is_offered_where_none_would_help(explain, target, reason, text):
    done = explain(target)
    assert done.returncode == 1 and done.stdout.startswith(f"denied: {reason} (")
    assert text in done.stdout and "missing" not in done.stdout


@pytest.mark.parametrize(
    "target, texts",
    [
        ("a.example:5432", ["protocols: [tcp]}", "any tcp traffic to every address of a.example"]),
        ("b.example:22", ["protocols: [tcp]}"]),
        ("b.example:123", ["protocols: [udp]}"]),
        ("b.example:7777", ["protocols: [tcp]}", "list tls or http in place of tcp"]),
        ("b.example:8443", ["protocols: [tls, http]}", "list tcp in their place"]),
        ("db.internal:3306", ["protocols: [tcp], private: true}"]),
        ("db.example:5432", ["no_name", "PostgreSQL begins with neither", "protocols: [tcp]}"]),
        ("https://mirror.example", ["which TLS hides", 'inspect: true, methods: ["GET"]']),
        ("http://mirror.example/", ["opens every path of mirror.example on port 80 to GET"]),
        ('http://mirror.example/"', ["opens every path of"]),
        ("http://mirror.example/up?a", ["opens /up and every path below it"]),
    ],
)
def test_the_missing_rule_suits_the_client_and_says_what_it_opens(explain, target, texts):
    done = explain(target, config=CONFIG.replace("# more", "- {host: db.example, ports: [5432]}"))
    assert done.returncode == 1 and [text for text in texts if text not in done.stdout] == []


def test_monitor_mode_is_mentioned(explain):
    outside, inside = explain("https://a.example", "eval-2"), explain("192.0.2.10:80", "eval-2")
    assert outside.returncode == 1 and "monitor: it crosses anyway" in outside.stdout
    assert inside.returncode == 1 and "monitor: the wall between sandboxes holds" in inside.stdout


def test_sandboxes_of_networks(explain):
    assert explain("https://a.example", "lab-198.18.0.1").returncode == 0
    assert explain("https://a.example", "vms-02:00:00:00:00:01").returncode == 0
    assert explain("https://own.example", "lab-198.18.0.1").returncode == 1
    assert "denied: noise" in explain("198.18.0.1:80", "lab-198.18.0.1").stdout
    assert "denied: lateral" in explain("198.18.0.2:80", "lab-198.18.0.1").stdout


@pytest.mark.parametrize(
    "sandbox, target, cause",
    [
        ("eval1", "a.example:443", "did you mean 'eval-1'?"),
        ("lab-198.19.0.1", "a.example:443", "no sandbox"),
        ("lab-198.18.0.9", "a.example:443", "no sandbox"),
        ("eval-1", "a.example", "neither a URL nor HOST:PORT"),
        ("eval-1", "a.example:65536", "no port"),
        ("eval-1", "2001:db8::1:443", "in brackets"),
        ("eval-1", "https://", "not a host name"),
        ("eval-1", "ssh://a.example", "scheme"),
        ("eval-1", "https://*.files.example", "is a pattern"),
        ("eval-1", "https://a.example@b.example", "user name"),
        ("eval-1", "https://\x1b.example", r"\x1b"),
        ("eval-1", "--method G/T http://a.example", "not an HTTP method"),
        ("eval-1", "--method GET a.example:80", "needs a URL"),
        ("eval-1", "--protocol sctp a.example:80", "--protocol takes"),
    ],
)
def test_bad_input(explain, sandbox, target, cause):
    done = explain(target, sandbox)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and done.stderr.count("\n") == 1
