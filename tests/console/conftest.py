"""One lab, one gateway and one browser for all tests. Each test registers sandboxes of its own."""

import itertools

import pytest

from console.browser import Browser
from console.common import MODEL_HOST, SECRET
from live.conftest import namespaces  # noqa: F401
from netns_lab import address_plan as plan
from netns_lab.api_client import URL, Api
from netns_lab.origin import Response
from netns_lab.proxy_lab import ProxyLab
from support.replay import binary

HOOK = {"name": "echo", "command": ["sh", "-c", r"printf '<b>seen</b>\033[2J\nby the hook'"]}


@pytest.fixture(scope="session")
def lab(namespaces):  # noqa: F811
    policy = {"allow": [plan.FILES], "limits": {"total_upload": "5MB"}}
    with ProxyLab(binary(), policy, [plan.EDGE]) as lab:
        lab.origin.routes["/data"] = lambda _: Response(b"sallyport" * 10_000)
        limits = {"spend": 100, "per": "run"}
        lab.add_credential("claude", SECRET, header="x-api-key", hosts=[MODEL_HOST], limits=limits)
        lab.add_credential("corp", SECRET, header="x-api-key", hosts=[plan.GIT])
        lab.gateway.config["prices"] = {"claude-large*": {"input": 3, "output": 15}}
        lab.gateway.config["capacity"] = {"sandboxes": 10_100, "flows": 20_000, "pins": 20_000}
        lab.gateway.config["hooks"] = [HOOK]
        lab.gateway.start()
        lab.trust_servers_too()
        yield lab
        status = lab.gateway.stop()
        assert not lab.gateway.sanitizer_reports()
        assert status == 0


@pytest.fixture(scope="session")
def api(lab):
    return Api(lab.gateway)


@pytest.fixture(scope="session")
def with_new_token(api):
    """Makes a client with a new token."""
    numbers = itertools.count(1)

    def with_new_token(role):
        options = {"name": f"{role}-{next(numbers)}", "role": role}
        return Api(api.gateway, api.call("POST", "/v1/tokens", options)["token"])

    return with_new_token


@pytest.fixture(scope="session")
def launch(lab, api):
    """Makes a machine, and registers it."""
    numbers = itertools.count(10)

    def launch(name, policy="lab", **more):
        machine = lab.plug_in(name, next(numbers))
        definition = {"addresses": [machine.address], "policy": policy, **more}
        api.call("PUT", f"/v1/sandboxes/{name}", definition)
        return machine

    return launch


@pytest.fixture(scope="session")
def browser(lab):
    with Browser(lab.gateway) as browser:
        browser.clear_storage()
        browser.requests()  # those of its own start page
        yield browser


@pytest.fixture
def page(browser, api):
    """Whatever a test does, the page must break no rule, and ask nothing of anyone else."""
    yield browser
    print(browser.text())
    requests, console_errors = browser.requests(), browser.console_errors()
    assert console_errors == []
    assert any(url.startswith(f"{URL}/v1/") for url in requests)
    # The browser's own date box has a picture in a data: URL.
    assert [url for url in requests if not url.startswith((f"{URL}/", "data:image/svg"))] == []
    assert [url for url in (*requests, browser.driver.current_url) if api.token in url] == []
