"""What sandboxes do in these tests."""

from netlab import plan


def can_fetch(machine, name=plan.FILES):
    return machine.curl("-4", f"https://{name}/data").stdout.startswith("sallyport")


def ask_for(runner, sandbox, name, why="to fetch the data"):
    wish = {"sandbox": sandbox, "destination": f"https://{name}", "duration": "10m", "why": why}
    return runner.call("POST", "/v1/approvals", wish)
