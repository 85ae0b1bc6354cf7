"""The routes behind the console: the overview, the search box, the editor and remedies."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from api.clients import many_sandboxes
from api.common import has, look_up
from host.paths import ROOT
from live.common import exchange_files, violate
from netns_lab import address_plan as plan
from netns_lab.wait import until

OWN = "/v1/policies/own"
DRAFT = """\
contain: {violations: 1}
allow:
  - {host: a.example, ports: [80], methods: [GET], why: the índex}
  - "*.github.io"
deny: [b.example]
"""


def preview(api, text, **more):
    return api.call("POST", f"{OWN}/preview", {"text": text, **more})


def places(findings):
    return [(each["line"], each["column"], each["field"]) for each in findings]


def remedy(api, event):
    return api.call("POST", "/v1/remedy", {"event": event})


def command(api, *arguments):
    """`sallyport policy ...` against the gateway."""
    options = ("--token-file", api.gateway.token_file, "--policy", "own")
    return api.gateway.run(api.gateway.binary, "policy", *arguments, *options)


def test_a_viewer_sees_who_it_is_and_the_recent_past(lab, api, box):
    viewer = api.with_new_token("viewer", "vera", ttl="1h")
    assert viewer.get("/v1/session") in api.get("/v1/tokens")["tokens"]
    has(viewer.get("/v1/session"), name="vera", role="viewer")
    reasons = {each["name"]: each["severity"] for each in viewer.get("/v1/reasons")["reasons"]}
    assert set(reasons) == set(api.contract.document["components"]["schemas"]["Reason"]["enum"])
    has(reasons, lookup_denied="critical", noise="low")

    api.register("box", 10)
    exchange_files(lab, box)
    (lab.world.www / "more").write_bytes(b"." * 600_000)
    box.run("curl", "-sSf", "-o", "more", f"https://{plan.FILES}/more")
    violate(box)

    def shows_the_denial():
        overview = viewer.get("/v1/overview")
        return any(point["denials"]["critical"] for point in overview["series"]) and overview

    overview = until(shows_the_denial, "a point with the denial")
    series, disk = overview["series"], overview["disk"]
    up, down = (
        sum(p[key] * p["seconds"] / 8 for p in series) for key in ("upload_bps", "download_bps")
    )
    assert 300_000 < up < 450_000 and 900_000 < down < 1_200_000
    assert 0 < disk["used"] < disk["size"] and disk["free"] < disk["size"]
    assert overview["counts"] == {"open_incidents": 1, "pending_approvals": 0}
    later = viewer.get("/v1/overview", since=series[-1]["at"])["series"]
    assert all(point["at"] > series[-1]["at"] for point in later)


def test_sandboxes_are_found_by_part_of_an_id_label_or_address(gateway, start, box):
    gateway.config["capacity"]["sandboxes"] = 10_100
    network = {"name": "net", "cidr": "192.0.2.8/29", "policy": "lab"}
    gateway.config["networks"] = [network]
    api = start()
    api.call("POST", "/v1/sandboxes", many_sandboxes(10_000))
    wide = {"addresses": ["198.19.4.0/24", "2001:db8:77::/64"], "policy": "lab"}
    api.call("PUT", "/v1/sandboxes/Wide", wide | {"labels": {"task": "Über alles", "run": "7"}})
    look_up(box, plan.FILES)
    for search, total, first in [
        ("crowd-0999", 10, "crowd-09990"),
        (" wIDE\t", 1, "Wide"),
        ("üBER run=7", 1, "Wide"),
        ("198.19.4.77", 1, "Wide"),
        ("2001:DB8:77:0::5", 1, "Wide"),
        ("198.18.3.9/24", 256, "crowd-00768"),
        ("198.18.39.", 16, "crowd-09984"),
        ("192.0.2.8/30", 1, "net-192.0.2.10"),
        ("192.0.2.12", 0, None),
        ("wide crowd", 0, None),
        ("%", 0, None),
        (" ", 10_002, "Wide"),
    ]:
        page = api.get("/v1/sandboxes", search=search, limit=1)
        assert (page["total"], [*(s["id"] for s in page["sandboxes"]), None][0]) == (total, first)
    pages = list(api.pages("sandboxes", search="crowd-0999", limit=4))
    assert list(map(len, pages)) == [4, 4, 2]
    assert api.status_of("GET", "/v1/sandboxes?search=" + "a%20" * 9) == 400


def test_the_editor_checks_explains_and_saves_a_text(api):
    viewer = api.with_new_token("viewer")
    good = preview(viewer, DRAFT)
    assert good["valid"] and places(good["warnings"]) == [(4, 5, "allow[1]")]
    assert good["definition"] == yaml.safe_load(DRAFT)
    assert preview(viewer, "\ufeff" + DRAFT.replace("\n", "\r\n")) == good
    assert preview(viewer, json.dumps(good["definition"]))["definition"] == good["definition"]
    assert preview(viewer, DRAFT, changes=False)["changes"] is None
    for text, errors in [
        ("allow:\n  - {host: a, ports: [80, x]}\n", [(2, 27, "allow[0].ports[1]")]),
        ("mode: enforce\nalow: []\n", [(2, 1, "alow")]),
        ("allow:\n  - *.example\n", [(2, 6, None)]),
        ("", [(None, None, None)]),
    ]:
        bad = preview(viewer, text)
        has(bad, valid=False, definition=None, changes=None)
        assert places(bad["errors"]) == errors

    def explain(url, **more):
        return viewer.call("POST", f"{OWN}/explain", {"url": url, **more})

    rule = {"kind": "allow", "text": "a.example", "why": "the índex", "line": 3}
    has(explain("http://a.example/", text=DRAFT), allowed=True, rule=rule, missing=None)
    assert viewer.status_of("POST", f"{OWN}/explain", {"url": "a.example:80"}) == 404
    api.call("PUT", OWN, good["definition"])
    api.register("box", 10)
    text = viewer.get(f"{OWN}/text")["text"]
    denied = explain("http://a.example/up", method="put")
    has(denied, allowed=False, reason="method_denied")
    assert "a.example" in text.splitlines()[denied["rule"]["line"] - 1]
    fixed = text.replace("allow:\n", f"allow:\n- {denied['missing']}\n")
    assert explain("http://a.example/up", method="put", text=fixed)["allowed"]
    assert explain("https://b.example")["rule"]["kind"] == "deny"
    has(explain("192.0.2.10:22"), reason="lateral", missing=None)
    assert viewer.get("/v1/policies/lab/text")["source"] == "file"

    for why in ("null", "~", "a: #b\n- c", " 12 ", "\u202e\x07😀", "'\""):
        policy = {"allow": [{"host": "*.a.example", "why": why}], "private_data": True}
        assert "untrusted content" in api.call("PUT", OWN, policy)["warnings"][-1]["error"]
        assert preview(viewer, viewer.get(f"{OWN}/text")["text"])["definition"] == policy

    laughs = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(6))
    for text, limit in [
        ("a0: &a0 x\n" + laughs, "50000 values"),
        ("ignore:\n" + "- {preset: background}\n" * 300, "256 presets"),
    ]:
        assert limit in preview(viewer, text)["errors"][0]["message"]
    for path, body, field in [
        (f"{OWN}/preview", {"text": "#" * (256 * 1024 + 1)}, "text"),
        (f"{OWN}/preview", [], "text"),
        (f"{OWN}/preview", {"text": 1}, "text"),
        (f"{OWN}/preview", {"text": "{}", "since": "then"}, "since"),
        (f"{OWN}/preview", {"text": "{}", "changes": "no"}, "changes"),
        (f"{OWN}/explain", {"url": "https://*.example"}, "url"),
        (f"{OWN}/explain", {"url": "a.example:22", "method": "GET"}, "method"),
        (f"{OWN}/explain", {"url": "a.example:22", "text": "alow: é"}, "text"),
        (f"{OWN}/explain", {"url": "a.example:22", "port": 1}, "port"),
        ("/v1/remedy", {"event": {"sallyport": {"verdict": "allow"}}}, "event"),
        ("/v1/remedy", {"event": 7}, "event"),
    ]:
        answer = viewer.ask("POST", path, body)
        assert (answer.status, answer.json["field"]) == (400, field)


def test_a_monitor_run_gives_what_the_commands_give(lab, api, box):
    api.put_policy("own", mode="monitor")
    has(api.get(f"{OWN}/suggestion"), sandboxes=0, text=None, definition=None)
    api.register("box", 10, "own", labels={"run": "7"})
    exchange_files(lab, box)
    api.call("DELETE", "/v1/sandboxes/box")
    suggestion = api.get(f"{OWN}/suggestion")
    assert suggestion["definition"]["allow"] == [f"https://{plan.FILES}"]
    assert suggestion["complete"] and suggestion["text"] == command(api, "suggest")
    assert api.get(f"{OWN}/suggestion", label="run=8")["text"] is None

    changes = preview(api, suggestion["text"])["changes"]
    assert {row["kind"] for row in changes["newly_allowed"]} == {"lookup", "tls"}
    has(changes, newly_denied=[], reclassified=[], newly_contained=[], complete=True)
    draft = api.gateway.token_file.parents[1] / "draft.yaml"
    draft.write_text(suggestion["text"])
    assert json.loads(command(api, "diff", "--json", draft)) == changes | {"exhausted": []}
    assert preview(api, "{}", since="2999-01-01T00:00:00Z")["changes"]["events"] == 0
    event = api.all("events", type="tls")[0]
    assert "would have been refused" in remedy(api, event)["why"]


def test_a_remedys_rule_lets_the_same_attempt_through(lab, api, box):
    (lab.world.www / "data").write_text("hello")
    rules = [
        {"host": plan.FILES, "methods": ["HEAD"]},
        f"https://{plan.GIT}",
        f"https://{plan.DATABASE}",
    ]
    api.put_policy("own", allow=rules)
    api.register("box", 10, "own")
    pinned = ("--resolve", f"{plan.GIT}:443:{plan.SERVER}")
    for reason, arguments in [
        ("lookup_denied", [f"http://{plan.EDGE}/data"]),
        ("method_denied", [f"http://{plan.FILES}/data?a=b"]),
        ("address_denied", [f"http://[{plan.SERVER6}]/data"]),
        ("name_mismatch", [*pinned, f"https://{plan.GIT}/data"]),
    ]:
        api.call("DELETE", "/v1/sandboxes/box")
        api.put_policy("own", allow=rules)
        api.register("box", 10, "own")
        look_up(box, plan.DATABASE)
        assert box.curl("--fail", *arguments).returncode != 0
        event = api.all("events", reason=reason)[0]
        found = remedy(api, event)
        has(found, reason=reason, fix="rule", policy="own")
        api.put_policy("own", allow=[*rules, yaml.safe_load(found["rule"])])
        assert box.curl("--fail", *arguments).stdout == "hello", found
        has(remedy(api, event), fix="allowed", rule=None)

    box.curl(f"https://{plan.DATABASE}:8443/")
    rule = yaml.safe_load(remedy(api, api.all("events", reason="port_denied")[-1])["rule"])
    has(rule, ports=[8443], protocols=["tls", "http"])

    api.register("box", 10, "own", allow=[plan.EDGE])
    assert look_up(box, plan.EDGE) == "NOERROR"
    denied = preview(api, "{}")["changes"]["newly_denied"]
    assert denied and ("lookup", plan.EDGE) not in [(r["kind"], r["destination"]) for r in denied]

    api.put_policy("own", allow=["*.example.net"], deny=[plan.FORBIDDEN])
    violate(box)
    event = api.all("events", name=plan.FORBIDDEN)[0]
    has(remedy(api, event), fix="deny", rule=None)
    assert remedy(api, event)["why"] == (
        f"The lookup of {plan.FORBIDDEN} was refused: a 'deny' entry covers it."
    )

    def varied(**own):
        return remedy(api, event | {"sallyport": event["sallyport"] | own})

    for name in ('a"}, {host: "*', "*.example.org", "\u202eé" * 300):
        has(varied(name=name), fix="none", rule=None)
    has(varied(policy="gone"), fix="rule", policy=None)
    fixes = {r["name"]: varied(reason=r["name"]) for r in api.get("/v1/reasons")["reasons"]}
    assert fixes["lateral"]["fix"] == "none"
    assert "raise 'total_upload'" in fixes["limit_total_upload"]["advice"]
    for reason in fixes:
        assert remedy(api, {"sallyport": {"reason": reason}})["rule"] is None


def test_the_grades_evaluate_tool_calls(api):
    verdicts = []
    for number, path in enumerate(sorted((ROOT / "configs/policies").glob("*.yaml"))):
        name = f"g{number}"
        options = ("--token-file", api.gateway.token_file, "--file", path)
        api.gateway.run(api.gateway.binary, "policy", "put", name, *options)
        text = api.get(f"/v1/policies/{name}/text")["text"]
        has(preview(api, text), warnings=[], definition=yaml.safe_load(path.read_text()))
        api.register(name, 20 + number, name)

        def call(tool, **parameters):
            body = {"tool": tool, "parameters": parameters, "dry_run": True}
            return api.call("POST", f"/v1/sandboxes/{name}/tool-calls", body)["allowed"]

        assert not call("read_file", path="/etc/shadow")
        assert not call("git_push", remote="origin", branch="main")
        assert not call("merge_pull_request")
        verdicts.append(
            [
                call("read_file", path="/workspace/a.c"),
                call("execute_code", code="a; b"),
                call("git_push", remote="origin", branch="agent/fix-1"),
            ]
        )
    assert verdicts == [[True, False, False], [True, True, False], [True] * 3, [False] * 3]


@pytest.mark.slow
def test_a_long_history_is_cut_to_its_newest_and_holds_up_no_containment(gateway, start, box):
    gateway.config["policies"]["own"] = {}
    api = start()
    api.register("box", 10, "own")
    violate(box)
    event = api.all("events", reason="lookup_denied")[0]
    gateway.stop()
    segment = max((gateway.token_file.parent / "journal").glob("events-*.jsonl"))
    last = json.loads(segment.read_text().splitlines()[-1])["sallyport"]["seq"]
    with segment.open("a") as file:
        for n in range(1, 110_001):
            name = "old.example" if n < 9_000 else "new.example"
            own = event["sallyport"] | {"seq": last + n, "name": name, "count": 1}
            print(json.dumps(event | {"sallyport": own}, separators=(",", ":")), file=file)
    gateway.start()
    body = {"text": "allow: [old.example, new.example]"}
    with ThreadPoolExecutor(12) as pool:
        asked = [pool.submit(api.ask, "POST", f"{OWN}/preview", body) for _ in range(12)]
        assert api.call("POST", "/v1/sandboxes/box/contain")["contained"]
        assert preview(api, "{}", changes=False)["valid"]
        answers = [each.result() for each in asked]
    assert {answer.status for answer in answers} == {200, 429}
    for changes in (answer.json["changes"] for answer in answers if answer.status == 200):
        assert not changes["complete"] and changes["events"] <= 100_000
        assert [row["destination"] for row in changes["newly_allowed"]] == ["new.example"]


def test_a_preview_describes_each_entry_with_its_defaults(api):
    text = """\
inspect: true
allow:
  - a.example
  - {host: b.example, inspect: false}
  - {host: c.example, ports: [80], methods: [GET], paths: [/pool/]}
  - {preset: github, repos: [Acme/Widget], access: write}
  - {preset: debian}
  - {preset: pypi, inspect: false}
  - {preset: anthropic, models: ["claude-*"], server_tools: [web_search]}
"""
    rules = preview(api, text, changes=False)["rules"]
    assert [each["line"] for each in rules] == list(range(3, 10))
    host, bare, plain, github, debian, pypi, anthropic = rules
    has(host["inspection"], access="write", sandbox_keys=True, credential=None)
    has(bare, rule="b.example", inspection=None)
    has(plain, protocols=["http"], methods=["GET"], paths=["/pool/"], inspection=None)
    has(github["inspection"], access="write", repos=["acme/widget"], calls_models=False)
    has(debian, rule="preset debian", protocols=["tls", "http"], methods=[])
    has(debian["inspection"], access="read", sandbox_keys=False)
    has(pypi, rule="preset pypi", inspection=None)
    has(anthropic["inspection"], calls_models=True, models=["claude-*"])
    assert anthropic["inspection"]["server_tools"] == ["web_search"]
    assert preview(api, "allow: 3")["rules"] is None
