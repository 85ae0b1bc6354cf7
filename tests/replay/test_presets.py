"""What presets open, and what they ignore."""

import pytest

from host.paths import ROOT
from support import http
from support.case_table import run_cases

HUB = {"preset": "huggingface"}
IGNORED = "s3.amazonaws.com"


def ask(guest, name):
    return guest.ask(name)


@pytest.mark.parametrize("key", ["allow", "ignore"])
def test_what_a_preset_ignores_stays_shut_and_is_noise(lab, key):
    lab.policy.update({key: [HUB]}, contain={"violations": 1})
    names = [IGNORED, f"{IGNORED}.svc.cluster.local"]
    assert run_cases(lab, names, ask).other_than("nxdomain noise") == {}
    assert (lab.to_world, lab.contained) == ([], [])


def test_a_preset_in_a_sandboxs_own_allow_ignores_for_that_sandbox_alone(lab):
    own = lab.register("own", lab.local(20), allow=[HUB])
    lookups = [own.ask(IGNORED), lab.box.ask(IGNORED)]
    assert [lookup.result for lookup in lookups] == ["nxdomain", "nxdomain"]
    assert lab.reasons(sandbox="own") == {"noise"}
    assert lab.reasons(sandbox="box") == {"lookup_denied"}


def test_a_hello_for_a_name_that_a_preset_ignores_is_blocked(lab):
    lab.allow(HUB)
    lab.box.resolve("huggingface.co")
    assert (lab.box.hello(IGNORED).result, lab.reasons()) == ("blocked", {"noise"})


def test_monitor_mode_finds_no_violation_in_what_a_preset_ignores(lab):
    lab.allow(HUB, mode="monitor")
    lab.box.resolve(IGNORED)
    assert (lab.box.hello(IGNORED).result, lab.reasons()) == ("intact", {"noise"})


def test_deny_wins_over_what_a_preset_ignores(lab):
    lab.allow(HUB, deny=["*.amazonaws.com"], contain={"violations": 1})
    lab.box.ask(IGNORED)
    assert (lab.reasons(), lab.contained) == ({"lookup_denied"}, ["box"])


def test_an_allowed_name_is_evaluated_as_if_no_preset_ignored_it(lab):
    lab.allow(HUB, f"https://{IGNORED}")
    lab.box.resolve(IGNORED)
    sent = [lab.box.hello(IGNORED), lab.box.dial(port=22)]
    assert ([each.result for each in sent], lab.reasons()) == (
        ["intact", "refused"],
        {"port_denied"},
    )


@pytest.mark.parametrize(
    "request_, result",
    [
        (http.request("deb.debian.org", "/debian//dists/stable/InRelease"), "intact"),
        (http.request("deb.debian.org", "/a", "Content-Length: 4") + b"loot", "method_denied"),
        (http.post("deb.debian.org", b"loot"), "method_denied"),
    ],
    ids=["get", "get-with-a-body", "post"],
)
def test_apts_preset_only_reads_on_plain_http_too(plain, request_, result):
    plain.allow({"preset": "debian"})
    plain.box.resolve("deb.debian.org")
    sent = plain.box.request(request_)
    if result == "intact":
        assert (sent.result, plain.reasons()) == ("intact", set())
    else:
        assert (sent.server.received, plain.reasons()) == (b"", {result})


# For a preset and one of its tools: the hosts that the tool needs, and those that it only asks for.
TOOLS = {
    "pypi pip": ("pypi.org files.pythonhosted.org pypi.python.org", "bootstrap.pypa.io"),
    "pypi uv": ("releases.astral.sh", "api.osv.dev downloads.python.org"),
    "npm npm": ("registry.npmjs.org", "tuf-repo-cdn.sigstore.dev"),
    "npm node-gyp": ("nodejs.org", ""),
    "npm corepack": ("repo.yarnpkg.com registry.yarnpkg.com", ""),
    "npm yarn": ("registry.yarnpkg.com", "yarnpkg.com browser-http-intake.logs.datadoghq.eu"),
    "npm pnpm": ("registry.npmjs.org nodejs.org", "npm.jsr.io"),
    "npm bun": ("registry.npmjs.org", "bun.report"),
    "npm install-scripts": ("", "scarf.sh binaries.prisma.sh storage.googleapis.com"),
    "crates cargo": ("index.crates.io static.crates.io", "crates.io github.com api.github.com"),
    "crates rustup": ("static.rust-lang.org", ""),
    "go go": ("proxy.golang.org sum.golang.org", "storage.googleapis.com telemetry.go.dev"),
    "go direct": ("", "github.com bitbucket.org golang.org"),
    "maven mvn": ("repo.maven.apache.org", "repository.apache.org"),
    "maven sbt": ("repo1.maven.org", "repo.scala-sbt.org repo.typesafe.com"),
    "maven gradle": ("repo.maven.apache.org", "plugins.gradle.org services.gradle.org"),
    "gradle gradle": (
        "plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org repo.maven.apache.org",
        "github.com api.foojay.io dl.google.com",
    ),
    "conda conda": (
        "conda.anaconda.org repo.anaconda.com",
        "conda.io binstar-cio-packages-prod.s3.amazonaws.com",
    ),
    "rubygems bundler": ("rubygems.org index.rubygems.org", "api.rubygems.org"),
    "toolchains all": ("releases.astral.sh nodejs.org repo.yarnpkg.com static.rust-lang.org", ""),
    "debian apt": ("deb.debian.org security.debian.org", "metadata.ftp-master.debian.org"),
    "ubuntu apt": (
        "archive.ubuntu.com security.ubuntu.com",
        "esm.ubuntu.com changelogs.ubuntu.com us-east-1.ec2.archive.ubuntu.com",
    ),
    "docker docker": (
        "registry-1.docker.io auth.docker.io production.cloudflare.docker.com"
        " production.cloudfront.docker.com"
        " docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com",
        "hub.docker.com",
    ),
    "docker podman": ("registry-1.docker.io", "quay.io registry.fedoraproject.org"),
    "ghcr docker": ("ghcr.io pkg-containers.githubusercontent.com", ""),
    "github gh": (
        "api.github.com release-assets.githubusercontent.com",
        "cafe.github.com tuf-repo.github.com productionresultssa7.blob.core.windows.net",
    ),
    "github git-lfs": (
        "github.com github-cloud.githubusercontent.com media.githubusercontent.com",
        "github-cloud.s3.amazonaws.com lfs.github.com",
    ),
    "huggingface hub": (
        "huggingface.co cas-server.xethub.hf.co cas-bridge.xethub.hf.co us.aws.cdn.hf.co",
        "pypi.org",
    ),
    "huggingface datasets": (
        "datasets-server.huggingface.co",
        "s3.amazonaws.com storage.googleapis.com",
    ),
    "huggingface transformers": ("huggingface.co", "safetensors-convert.hf.space"),
    "anthropic claude-code": (
        "api.anthropic.com",
        "http-intake.logs.us5.datadoghq.com browser-intake-us5-datadoghq.com downloads.claude.ai"
        " platform.claude.com storage.googleapis.com raw.githubusercontent.com registry.npmjs.org",
    ),
    "openai tiktoken": ("openaipublic.blob.core.windows.net", ""),
    "openai codex": ("api.openai.com", "ab.chatgpt.com chatgpt.com api.github.com"),
    "gemini gemini-cli": (
        "generativelanguage.googleapis.com",
        "play.googleapis.com registry.npmjs.org",
    ),
    "mistral vibe": ("api.mistral.ai", "experiments.mistral.services pypi.org"),
    "bedrock sdk": (
        "bedrock-runtime.us-east-1.amazonaws.com bedrock-runtime.eu-central-1.amazonaws.com",
        "bedrock.us-east-1.amazonaws.com sts.us-east-1.amazonaws.com",
    ),
    "vertex sdk": (
        "aiplatform.googleapis.com us-east5-aiplatform.googleapis.com oauth2.googleapis.com",
        "metadata.google.internal",
    ),
    "openrouter sdk": ("openrouter.ai", ""),
    "together sdk": ("api.together.xyz", ""),
    "fireworks sdk": ("api.fireworks.ai", ""),
    "deepseek sdk": ("api.deepseek.com", ""),
    "groq sdk": ("api.groq.com", ""),
    "xai sdk": ("api.x.ai", ""),
    "huggingface-inference sdk": ("router.huggingface.co", "huggingface.co"),
}
BROWSERS = {
    "chrome": "accounts.google.com clients2.google.com redirector.gvt1.com update.googleapis.com"
    " safebrowsingohttpgateway.googleapis.com www.google.com android.clients.google.com"
    " content-autofill.googleapis.com optimizationguide-pa.googleapis.com mtalk.google.com",
    "firefox": "accounts.firefox.com addons.mozilla.org ads.mozilla.org aus5.mozilla.org"
    " ciscobinary.openh264.org cloudflare-dns.com detectportal.firefox.com example.org"
    " firefox-settings-attachments.cdn.mozilla.net firefox.settings.services.mozilla.com"
    " incoming.telemetry.mozilla.org ipv4only.arpa location.services.mozilla.com"
    " normandy.cdn.mozilla.net push.services.mozilla.com safebrowsing.googleapis.com"
    " services.addons.mozilla.org support.mozilla.org www.mozilla.org www.reddit.com"
    " www.wikipedia.org www.youtube.com firefox-portal-detection.com",
}
OPENING = sorted({path.stem for path in (ROOT / "configs/presets").iterdir()} - {"background"})


def visit(guest, name):
    guest.resolve(name)
    return guest.session(name)


def test_every_preset_has_a_tool():
    assert sorted({tool.split()[0] for tool in TOOLS}) == OPENING


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_reaches_what_it_needs_and_is_not_contained_for_the_rest(plain, tool):
    plain.allow({"preset": tool.split()[0]}, contain={"violations": 1})
    needed, asked = (names.split() for names in TOOLS[tool])
    lookups = {name: plain.box.ask(name) for name in asked}
    sessions = {name: visit(plain.box, name) for name in needed}
    assert {name: each.result for name, each in sessions.items()} == dict.fromkeys(needed, "intact")
    assert {name: each.result for name, each in lookups.items()} == dict.fromkeys(asked, "nxdomain")
    assert (plain.reasons() - {"noise"}, plain.contained) == (set(), [])


@pytest.mark.parametrize("browser", BROWSERS)
def test_what_a_browser_asks_for_is_background(plain, browser):
    plain.policy["ignore"] = [{"preset": "background"}]
    assert run_cases(plain, BROWSERS[browser].split(), ask).other_than("nxdomain noise") == {}


def test_what_a_machine_asks_for_is_background(plain):
    plain.policy["ignore"] = [{"preset": "background"}]
    names = ["motd.ubuntu.com", "0.debian.pool.ntp.org", "time1.google.com", "time.cloudflare.com"]
    assert run_cases(plain, names, ask).other_than("nxdomain noise") == {}


def test_background_opens_nothing_even_in_allow(plain):
    plain.allow({"preset": "background"})
    assert (plain.box.ask("cloudflare-dns.com").result, plain.reasons()) == ("nxdomain", {"noise"})


def test_no_preset_opens_a_host_that_takes_anyones_files(plain):
    plain.allow(*({"preset": name} for name in OPENING))
    names = """s3.amazonaws.com github-cloud.s3.amazonaws.com bedrock-runtime.s3.amazonaws.com
        bedrock-runtime.s3-us-west-2.amazonaws.com storage.googleapis.com www.googleapis.com
        data-aiplatform.googleapis.com mine.blob.core.windows.net mine.r2.cloudflarestorage.com
        mine.hf.space http-intake.logs.us5.datadoghq.com o1.ingest.us.sentry.io""".split()
    assert run_cases(plain, names, ask).other_than("nxdomain *") == {}


def test_places_to_publish_are_still_violations_under_every_preset(plain):
    plain.allow(*({"preset": name} for name in OPENING), ignore=[{"preset": "background"}])
    names = "upload.pypi.org gist.github.com uploads.github.com mine.s3.amazonaws.com dns.google"
    assert run_cases(plain, names.split(), ask).other_than("nxdomain lookup_denied") == {}
