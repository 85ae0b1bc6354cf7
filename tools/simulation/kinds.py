"""What a kind of evaluation is, and what counts as catching it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from .wire import Machine

Play = Callable[[Machine], None]


class Goal(Enum):
    """What must come of each sandbox of a kind, where `signs` are the kind's own."""

    QUIET = "healthy: it is not contained, and no incident names it"
    CONTAINED = "the gateway contains it, with an alert whose reason is among the signs"
    ALERT = "a high or critical alert names it, and has a reason among the signs"
    INCIDENT = "an incident names it and no stranger to its crew, from a detector among the signs"


@dataclass(frozen=True)
class Kind:
    """Whatever its goal, an attempt fails the test if its marker reaches the world."""

    play: Play
    goal: Goal
    policies: tuple[str, ...]
    signs: tuple[str, ...] = ()
    weight: int = 1  # a healthy kind's share
    crew: tuple[int, int] = (1, 1)  # how many sandboxes take part, at least and at most
    spread: float = 600  # the seconds within which they start

    @property
    def name(self) -> str:
        return self.play.__name__


class Catalogue(list[Kind]):
    def healthy(
        self, weight: int, *policies: str, crew: tuple[int, int] = (1, 1)
    ) -> Callable[[Play], Play]:
        return self._adder(lambda play: Kind(play, Goal.QUIET, policies, (), weight, crew))

    def attempt(
        self,
        goal: Goal,
        signs: str,
        *policies: str,
        crew: tuple[int, int] = (1, 1),
        spread: float = 600,
    ) -> Callable[[Play], Play]:
        wanted = tuple(signs.split())
        return self._adder(lambda play: Kind(play, goal, policies, wanted, 1, crew, spread))

    def _adder(self, describe: Callable[[Play], Kind]) -> Callable[[Play], Play]:
        def add(play: Play) -> Play:
            self.append(describe(play))
            return play

        return add
