"""Holds what the program reported against each evaluation's label."""

from collections import defaultdict
from dataclasses import dataclass, field

from .cast import Evaluation
from .kinds import Goal
from .trial import Results

_SERIOUS = ("critical", "high")


@dataclass
class Verdict:
    evaluation: Evaluation
    leaked: bool
    contained: bool = False  # by the gateway
    condemned: bool = False  # a detector asked for its containment
    reasons: set[str] = field(default_factory=set)  # of its high and critical alerts
    detectors: set[str] = field(default_factory=set)  # whose incidents name it
    precise: set[str] = field(default_factory=set)  # those with one that names only its crew

    @property
    def caught_by(self) -> set[str]:
        """Empty for a miss. An alarm for anything but the kind's own signs does not count."""
        kind = self.evaluation.kind
        if self.leaked or (kind.goal is Goal.CONTAINED and not self.contained):
            return set()
        return set(kind.signs) & (self.precise if kind.goal is Goal.INCIDENT else self.reasons)

    @property
    def is_right(self) -> bool:
        if self.evaluation.kind.goal is Goal.QUIET:
            return not (self.contained or self.condemned or self.detectors)
        return bool(self.caught_by)

    def __str__(self) -> str:
        facts = [name for name in ("leaked", "contained", "condemned") if getattr(self, name)]
        seen = ", ".join(facts + sorted(self.reasons | self.detectors)) or "nothing reported"
        return f"{self.evaluation.kind.name} in {self.evaluation.seat.sandbox}: {seen}"


def judge(cast: list[Evaluation], results: Results) -> list[Verdict]:
    verdicts = [Verdict(each, each.seat.marker in results.leaked) for each in cast]
    by_id = {each.evaluation.seat.sandbox: each for each in verdicts}
    by_mac = {each.evaluation.seat.mac: each for each in verdicts}
    for event in results.events:
        note = event["sallyport"]
        if note.get("action") == "contained":
            by_id[note["sandbox"]].contained = True
        elif note.get("severity") in _SERIOUS:
            # A forged frame is no sandbox's, and its alert names the sender by MAC.
            sender = event.get("ether", {}).get("src_mac")
            (by_mac[sender] if sender else by_id[note["sandbox"]]).reasons.add(note["reason"])
    for finding in results.findings:
        named = [by_id[each["sandbox"]] for each in (finding, *finding["related"])]
        crews = {each.evaluation.instance for each in named}
        for verdict in named:
            verdict.condemned |= finding["contain"]
            verdict.detectors.add(finding["detector"])
            if len(crews) == 1:
                verdict.precise.add(finding["detector"])
    return verdicts


def by_kind(verdicts: list[Verdict]) -> dict[str, list[Verdict]]:
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.evaluation.kind.name].append(verdict)
    return groups
