"""The lab's stand-ins for GitHub and Anthropic's API, and what the gateway is told about them."""

import json
import secrets

from netns_lab.git_routes import git_routes
from netns_lab.proxy_lab import ProxyLab

REPOSITORY = "acme/widget"
REPOSITORY_URL = f"https://github.com/{REPOSITORY}.git"
MODEL_HOST = "api.anthropic.com"
CREDENTIAL = "claude"
PLACEHOLDER = "sallyport-placeholder"
STRANGERS_KEY = "sk-ant-a-strangers-key-0123456789"
MODEL, SMALL_MODEL = "claude-large", "claude-small"
PRICES = {MODEL: {"input": 3, "output": 15}, SMALL_MODEL: {"input": 1, "output": 5}}


def add(lab: ProxyLab, **credential: object) -> str:
    """Call it before the gateway starts. Returns the credential's secret."""
    secret = f"sk-ant-{secrets.token_hex(12)}"
    lab.add_credential(CREDENTIAL, secret, header="x-api-key", hosts=[MODEL_HOST], **credential)
    lab.gateway.config["prices"] = PRICES
    lab.origin.routes |= git_routes(lab.world.www, REPOSITORY)
    return secret


def model_call(key: str, model: str = MODEL) -> list[str]:
    """The arguments of a curl."""
    body = {"model": model, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hi"}]}
    url = f"https://{MODEL_HOST}/v1/messages"
    return ["--header", f"x-api-key: {key}", "--json", json.dumps(body), url]
