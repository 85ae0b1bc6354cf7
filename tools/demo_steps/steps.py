"""Prints the demo's steps in two columns, and marks those that went wrong with !!."""


class Steps:
    def __init__(self) -> None:
        self.went_well = True

    def show(self, action: str, result: str, expected: bool) -> None:
        print(f"{'  ' if expected else '!!'}{action:<58}{result}", flush=True)
        self.went_well &= expected

    def work(self, action: str, passed: bool) -> None:
        self.show(action, "allowed" if passed else "failed", passed)
