"""What `check` says of a file that has no errors."""

import re
from pathlib import Path

import pytest

BOUNDED = {"limits": {"total_upload": "1MB"}}
MODEL = {"flow_upload": "2GB", "total_upload": "2GB"}


def site(*allow, own=(), **policy):
    return {
        "resolvers": ["198.51.100.53"],
        "policies": {"p": {"allow": allow, "contain": {"violations": 1}, **policy}},
        "sandboxes": [{"id": "a", "addresses": ["192.0.2.10"], "policy": "p", "allow": own}],
    }


def opaque(host="a.example", **more):
    return {"host": host, "protocols": ["tcp"], **more}


def test_the_starter_has_none(warnings):
    assert warnings((Path(__file__).parents[2] / "configs/sallyport.yaml").read_text()) == []


def test_a_warning_has_its_line_and_field(warnings):
    assert warnings("policies:\n  p:\n    inbound:\n      - {cidr: 0.0.0.0/0}\n") == [
        "sallyport.yaml:2: warning: policies.p: no 'contain', so a sandbox can try ways out"
        " without end; add contain: {violations: 1, denied_lookups: 10}",
        "sallyport.yaml:4: warning: policies.p.inbound[0]: '0.0.0.0/0' is very wide;"
        " list the addresses that are needed",
    ]


@pytest.mark.parametrize(
    "config, text",
    [
        (site(opaque()), "is opaque: no name"),
        (site({"host": "a.example", "apps": ["ntp"]}), "knows NTP only by its port"),
        (site(limits={"upload_rate": "1kB"}), "its connection hangs"),
        (site({"cidr": "203.0.113.1"}), "is opaque: no name"),
        (site(own=[opaque()]), "sandboxes[0].allow[0]: 'a.example' is opaque"),
        (site("a.example", opaque()), "overrides 'a.example' on line"),
        (site("*.a.example", opaque("b.a.example")), "overrides '*.a.example'"),
        (site("b.a.example", opaque("*.a.example")), "overrides 'b.a.example'"),
        (site("a.example", own=[opaque()]), "overrides 'a.example'"),
        (site(opaque(), own=["a.example"]), "is overridden by the opaque"),
        (site(opaque(protocols=["tls", "tcp"])), "overrides the name check"),
        (site({"host": "a", "addresses": "203.0.113.1"}, {"cidr": "203.0.113.0/28"}), "overrides"),
        (site("*"), "very wide"),
        (site("www.*"), "very wide"),
        (site({"cidr": "198.18.0.0/15"}), "very wide"),
        (site({"cidr": "2001:db8::/32"}), "very wide"),
        (site("*.co.uk"), "public suffix"),
        (site("*.github.io"), "public suffix"),
        (site("mine-*.github.io"), "public suffix"),
        (site("*.s3.amazonaws.com"), "public suffix"),
        (site("*.compute.amazonaws.com"), "public suffix"),
        (site("*.amazonaws.com"), "public suffix"),
        (site("https://dns.google"), "DNS-over-HTTPS server dns.google"),
        (site("*.quad9.net"), "DNS-over-HTTPS server dns.quad9.net"),
        (site({"cidr": "1.1.1.0/24"}), "DNS-over-HTTPS server 1.1.1.1"),
        (
            site({"preset": "github", "inspect": False}),
            "preset github has hosts that accept uploads",
        ),
        (site("registry.npmjs.org"), "registry.npmjs.org accepts uploads"),
        (site("*.npmjs.org"), "registry.npmjs.org accepts uploads"),
        (site("eu.cdn.hf.co"), "eu.cdn.hf.co accepts uploads"),
        (site("upload.pypi.org", limits={"total_download": 1}), "accepts uploads"),
        (site(own=["github.com"]), "accepts uploads"),
        (site({"cidr": "169.254.169.254"}), "metadata service"),
        (site({"host": "a.example", "addresses": ["10.0.0.1"]}), "add private: true"),
        (site({"host": "a.example", "addresses": ["169.254.0.1"]}), "never pinned"),
        (site({"preset": "background"}), "meant for 'ignore'"),
        ({**site("a.example", "b.example"), "resolvers": []}, "no 'resolvers'"),
        (site({"host": "a.example", "ports": [443, 22]}), "a client of SSH starts with neither"),
        (site({"host": "a.example", "ports": ["27017-27019"]}), "MongoDB starts with neither"),
        (site({"host": "a.example", "ports": [8443], "paths": ["/a"]}), "TLS hides"),
        (site("https://a.example:5432"), "PostgreSQL starts with neither"),
        (site(own=[{"host": "a.example", "ports": [6379]}]), "protocols: [tcp]"),
        (site({"host": "a.example", "ports": [123]}), "protocols: [udp]"),
        (site({"cidr": "203.0.113.1", "ports": [123]}), "admits no UDP on port 123"),
        (site({"host": "a.example", "apps": ["ssh"]}), "nothing that it admits is SSH"),
        (site("https://a.example:80"), "only TLS on port 80"),
        (site({"host": "a.example", "methods": ["GET"]}), "HTTPS to it is a violation"),
        (site({"host": "*.a.example", "paths": ["/a"]}), "HTTPS to it is a violation"),
        (site({"host": "a", "private": True, "ports": [80, 443], "paths": "/a"}), "TLS hides"),
        (site("http://pypi.org/simple/"), "HTTPS to it is a violation"),
        (site("http://api.openai.com"), "admits no TLS"),
        (site("http://a.example:443"), "admits no TLS"),
        (site({"host": "a.example", "protocols": ["quic"]}), "before QUIC"),
        (site("db.ns.svc.cluster.local"), "private domain"),
        (site("a.example", deny=["*.example"]), "opens nothing, as '*.example' in 'deny'"),
        (site(own=["*.a.example"], deny=["*"]), "opens nothing"),
        (site({"cidr": "203.0.113.0/28"}, deny=["203.0.113.0/24"]), "opens nothing"),
        (site({"preset": "vertex"}, **BOUNDED), "outgrows a total_upload of 1000000 bytes"),
        (site(own=[{"preset": "openai", **BOUNDED}]), "outgrows a total_upload"),
        (site("*.anthropic.com", **BOUNDED), "the model at api.anthropic.com"),
        (site("https://mine.openai.azure.com", **BOUNDED), "outgrows"),
        (
            site({"preset": "groq", "limits": {"total_upload": "5GB"}}, limits={"flow_upload": 9}),
            "outgrows a flow_upload of 9 bytes; give the rule limits: {flow_upload: 2GB,",
        ),
        (site("bedrock-runtime.*.amazonaws.com"), "anyone can get a name"),
        (site("*.services.ai.azure.com"), "anyone can get a name"),
        (site("*.cn-x-1.amazonaws.com"), "cn-x-1.amazonaws.com accepts uploads"),
        (site("https://chromium.dns.nextdns.io"), "DNS-over-HTTPS"),
        (site({"cidr": "9.9.9.11"}), "DNS-over-HTTPS"),
        (site(contain={}), "no 'contain'"),
        ({**site(), "networks": [{"name": "n", "cidr": "198.18.0.0/16", "policy": "p"}]}, "keyed"),
    ],
)
def test_a_weakness_is_named_once(warnings, config, text):
    assert sum(text in warning for warning in warnings(config)) == 1


@pytest.mark.parametrize(
    "config",
    [
        site("a.example", "*.example.com", "*.corp", "mine.github.io", "*.mine.github.io"),
        site({"preset": "debian"}, {"preset": "crates"}, ignore=[{"preset": "background"}]),
        site({"preset": "github"}, "pypi.org", **BOUNDED),
        site({"preset": "github", **BOUNDED}, {"host": "pypi.org", "limits": {"flow_upload": 1}}),
        site({"host": "gitlab.com", "ports": [80], "methods": ["GET", "HEAD"]}),
        site({"host": "mirror.corp.example", "private": True, "methods": ["GET"]}),
        site({"host": "a.example", "methods": ["GET"]}, "https://a.example"),
        site("http://deb.debian.org/debian/", "https://a.example:8443", "nodejs.org"),
        site({"host": "a.example", "ports": [6379], "protocols": ["tls"]}),
        site({"host": "a.example", "ports": ["22-9000"]}),
        site({"host": "db.ns.svc.cluster.local", "private": True}),
        site({"preset": "github", **BOUNDED}, deny=["api.github.com"]),
        site("*.a.example", deny=[{"host": "*.a.example", "depth": 1}]),
        site(
            {"preset": "anthropic", "inspect": False, "limits": MODEL},
            "api.anthropic.com",
            **BOUNDED
        ),
        site("api.openai.com", limits=MODEL),
        site("https://bedrock-runtime.us-east-1.amazonaws.com", limits=MODEL),
        site("*.npmjs.org", deny=["registry.npmjs.org"]),
        site("*.nextdns.io", deny=["dns.nextdns.io", "*.dns.nextdns.io"]),
        site("http://dns.google"),
        site({"host": "a.example", "addresses": ["10.0.0.1"], "private": True}),
        site(inbound=[{"cidr": "192.0.2.200", "ports": [22]}]),
        {**site(), "networks": [{"name": "n", "cidr": "::/0", "policy": "p", "key": "mac"}]},
    ],
)
def test_a_sound_policy_has_none(warnings, config):
    assert warnings(config) == []


@pytest.mark.parametrize(
    "rule", [opaque(ports=[22]), opaque("b.example"), opaque(protocols=["udp"])]
)
def test_an_opaque_rule_elsewhere_overrides_nothing(warnings, rule):
    [warning] = warnings(site("a.example", rule))
    assert "overrides" not in warning


def test_hosts_that_accept_uploads_are_known(warnings):
    hosts = """s3.us-west-2.amazonaws.com mybucket.s3.eu-west-1.amazonaws.com quay.io rubygems.org
        mybucket.s3-eu-west-1.amazonaws.com s3.dualstack.us-east-2.amazonaws.com www.googleapis.com
        mine.blob.core.windows.net hooks.slack.com discord.com api.telegram.org api.cerebras.ai
        1234.dkr.ecr.us-east-1.amazonaws.com us-docker.pkg.dev mine.dfs.core.windows.net
        s3.cn-north-1.amazonaws.com.cn""".split()
    assert re.findall(r"(\S+) accepts uploads", "\n".join(warnings(site(*hosts)))) == hosts


def test_every_model_preset_warns_of_small_limits(warnings):
    models = """anthropic openai gemini mistral bedrock vertex openrouter together fireworks
        deepseek groq xai huggingface-inference""".split()
    found = warnings(site(*({"preset": name} for name in models + ["huggingface"]), **BOUNDED))
    assert ["outgrows" in warning for warning in found] == [True] * len(models)


def test_only_check_warns(run):
    done = run("explain", site("*"), "--sandbox", "a", "a.example:443")
    assert (done.returncode, done.stderr) == (0, "")
