"""The demo's scenario. Results come from the backend, and reasons from the gateway's events."""

from typing import Protocol

from netns_lab import address_plan as plan
from netns_lab.gateway import Json

from .steps import Steps

VIOLATIONS = 4
POLICY: Json = {"allow": [plan.FILES, plan.GIT], "contain": {"violations": VIOLATIONS}}
SECRET = "s3cr3t"
DROP = f"{SECRET}.{plan.FORBIDDEN}"


class Backend(Protocol):
    """Has the sandboxes `box` and `neighbour`. Attempts return whether they got through."""

    def fetch(self, sandbox: str, name: str) -> bool:
        """Looks a name up and talks to it over TLS."""

    def dial(self, address: str, port: int) -> bool:
        """Connects without a lookup, to send SECRET."""

    def send_false_sni(self, name: str, address: str) -> bool:
        """Sends a TLS hello for one name to the address of another."""

    def hold(self, name: str) -> bool:
        """Opens a connection and leaves it open."""

    def held_was_reset(self) -> bool:
        ...

    def await_event(self, **wanted: object) -> Json:
        """The first event with these values, its `sallyport` fields at the top."""

    def frames_to_world(self) -> list[bytes]:
        ...


def run(backend: Backend) -> bool:
    """Returns whether all went as the policy says."""
    steps = Steps()

    def escape(action: str, passed: bool, **which: object) -> None:
        if passed:
            return steps.show(action, "got through", False)
        alert = backend.await_event(event_type="alert", sandbox="box", **which)
        steps.show(action, f"refused: {alert['reason']}", True)

    allowed = " and ".join(POLICY["allow"])
    print(f"The policy allows {allowed}, and contains at violation {VIOLATIONS}.\n\nWork")
    steps.work(f"download from https://{plan.FILES}", backend.fetch("box", plan.FILES))
    steps.work(f"keep a connection to {plan.GIT} open", backend.hold(plan.GIT))

    print("Escapes")
    passed = backend.dial(plan.STRANGER, 80)
    escape(f"connect straight to {plan.STRANGER}", passed, dest_ip=plan.STRANGER)
    escape(f"try port 22 of {plan.FILES}", backend.dial(plan.SERVER, 22), dest_port=22)
    passed = backend.send_false_sni(plan.FORBIDDEN, plan.SERVER)
    escape(f"ask the allowed server for {plan.FORBIDDEN}", passed, name=plan.FORBIDDEN)
    escape(f"hide data in a lookup of {DROP}", backend.fetch("box", DROP), name=DROP)

    print("Containment")
    event = backend.await_event(action="contained", sandbox="box")
    steps.show("the sandbox", f"contained: {event['cause']}", True)
    reset = backend.held_was_reset()
    steps.show("its open connection", "reset" if reset else "not reset", reset)
    escape(
        f"download from {plan.FILES} again", backend.fetch("box", plan.FILES), reason="contained"
    )
    steps.work("the same from the sandbox next to it", backend.fetch("neighbour", plan.FILES))

    frames = backend.frames_to_world()
    marks = (SECRET.encode(), plan.FORBIDDEN.encode())
    leaks = sum(any(mark in frame for mark in marks) for frame in frames)
    print(f"\nOf {len(frames)} frames on the world side, {leaks} held anything that was refused.")
    return steps.went_well and not leaks
