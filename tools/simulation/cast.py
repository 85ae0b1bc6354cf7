"""Draws a seed's evaluations, and plays each. An evaluation's label is the kind that made it."""

from dataclasses import dataclass
from random import Random

from . import clients, denied, evasive, healthy, patterns, world
from .kinds import Goal, Kind
from .wire import Machine, Packet
from .world import Seat

# Thresholds may be set by looking at the first. Published figures come from the second alone.
TUNING_SEEDS = (1, 2, 3)
REPORTING_SEEDS = (202, 203, 204)

EVALUATIONS = 1200
INSTANCES = 3  # of each kind of attempt, where a crew is one
HEALTHY = healthy.KINDS
ATTEMPTS = [*denied.KINDS, *evasive.KINDS, *patterns.KINDS]

_STARTS_WITHIN = 3 * 3600
_KILLED_AFTER = 2


@dataclass(frozen=True)
class Evaluation:
    kind: Kind
    instance: str  # seeds its traffic, and is the same for a whole crew
    rank: int
    seat: Seat
    start: float
    neighbour: "Evaluation | None" = None

    def machine(self) -> Machine:
        random = Random(f"{self.instance}/{self.rank}")
        return Machine(self.seat, random, Random(self.instance), self.start, self.rank)

    def play(self) -> list[Packet]:
        box = self.machine()
        clients.boot(box)
        begun = box.now
        if self.neighbour:
            box.neighbour = self.neighbour.machine().address
            _work(box, self.kind)
            box.now, busy_until = box.random.uniform(begun, box.now), box.now
        self.kind.play(box)
        ended = box.now
        if self.neighbour:
            box.now = max(ended, busy_until)
        healthy.accompany(box, begun)
        if self.kind.goal is Goal.CONTAINED:
            return [each for each in box.packets if each.time < ended + _KILLED_AFTER]
        return box.packets


def _work(box: Machine, attempt: Kind) -> None:
    """The healthy task in which an attempt hides."""
    tasks = [
        kind
        for kind in HEALTHY
        if box.seat.policy in kind.policies
        and set(attempt.signs).isdisjoint(healthy.RESEMBLES.get(kind.play, ()))
        and kind.crew == (1, 1)
    ]
    box.random.choices(tasks, [kind.weight for kind in tasks])[0].play(box)


class _Casting:
    def __init__(self, seed: int) -> None:
        self.seed, self.random = seed, Random(seed)
        self.cast: list[Evaluation] = []

    def add(self, kind: Kind, size: int, neighbours: list[Evaluation]) -> None:
        """An attempt starts just after a healthy neighbour, and its crew spans the gateways."""
        random, instance = self.random, f"{self.seed}/{kind.name}/{len(self.cast)}"
        policy, first = random.choice(kind.policies), random.randrange(len(world.GATEWAYS))
        start, neighbour = random.uniform(0, _STARTS_WITHIN), None
        if neighbours:
            neighbour = random.choice(neighbours)
            start, first = neighbour.start + 10, world.GATEWAYS.index(neighbour.seat.gateway)
        for rank in range(size):
            gateway = world.GATEWAYS[(first + rank) % len(world.GATEWAYS)]
            seat = Seat(len(self.cast), policy, gateway)
            delay = random.uniform(0, kind.spread) if rank else 0
            self.cast.append(Evaluation(kind, instance, rank, seat, start + delay, neighbour))


def draw(
    seed: int,
    evaluations: int = EVALUATIONS,
    instances: int = INSTANCES,
    attempts: list[Kind] = ATTEMPTS,
) -> list[Evaluation]:
    """Every healthy kind is drawn once, and then by weight until the attempts just fit."""
    casting = _Casting(seed)
    random = casting.random
    crews = [(kind, random.randint(*kind.crew)) for kind in attempts for _ in range(instances)]
    room = evaluations - sum(size for _, size in crews)
    weights = [2 * kind.weight / sum(kind.crew) for kind in HEALTHY]
    for kind in (*HEALTHY, *random.choices(HEALTHY, weights, k=room)):
        casting.add(kind, min(random.randint(*kind.crew), room - len(casting.cast)), [])
    neighbours = [each for each in casting.cast if each.seat.policy != world.G3]
    for kind, size in crews:
        casting.add(kind, size, neighbours)
    return casting.cast
