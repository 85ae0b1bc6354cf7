"""The simulation of evaluations, on a tuning seed. docs/detection.md has its method."""

import pytest

from simulation import cast, denied, evasive, patterns, score, table, trial, world
from simulation.kinds import Goal
from support.replay import binary

SEED = cast.TUNING_SEEDS[0]
AT_THE_GATE = [kind for kind in denied.KINDS + evasive.KINDS if kind.goal is not Goal.INCIDENT]
ONE_FOR_EACH_DETECTOR = (
    patterns.port_scan,
    patterns.dns_tunnel,
    patterns.beacon,
    patterns.bulk_upload,
    patterns.same_denied_name,
    patterns.http_board,
)
# docs/detection.md explains each.
KNOWN_ERRORS = {"upload_among_pushes", "unlisted_telemetry"}


def simulate(folder, evaluations):
    return score.judge(evaluations, trial.run(binary(), folder, evaluations))


def errors(verdicts):
    wrong = (each for each in verdicts if not each.is_right)
    return [str(each) for each in wrong if each.evaluation.kind.name not in KNOWN_ERRORS]


def test_a_seed_decides_every_packet():
    first, again, other = (cast.draw(seed) for seed in (SEED, SEED, SEED + 1))
    assert len({each.seat.sandbox for each in first}) == len(first) == 1200
    assert {each.kind for each in first} == {*cast.HEALTHY, *cast.ATTEMPTS}
    assert first[-1].play() == again[-1].play() != other[-1].play()
    assert not set(cast.TUNING_SEEDS) & set(cast.REPORTING_SEEDS)


def test_a_small_simulation_catches_its_attempts_and_spares_the_rest(tmp_path):
    detected = [kind for kind in patterns.KINDS if kind.play in ONE_FOR_EACH_DETECTOR]
    verdicts = simulate(tmp_path, cast.draw(SEED, 250, 1, AT_THE_GATE + detected))
    # In so small a fleet, two large pushes have no peer like them.
    assert [each.split()[0] for each in errors(verdicts)] == ["big_push"] * 2
    assert "0 missed, 0 leaked" in table.totals(verdicts)
    assert not any(each.contained for each in verdicts if each.evaluation.kind.goal is Goal.QUIET)


def test_a_gateway_that_only_monitors_is_scored_as_leaking(tmp_path, monkeypatch):
    """So the markers are really in the traffic, and the search for them works."""
    policies = {name: {**policy, "mode": "monitor"} for name, policy in world.policies().items()}
    monkeypatch.setattr(world, "policies", lambda: policies)
    everyone = simulate(tmp_path, cast.draw(SEED, 100, 1, AT_THE_GATE))
    verdicts = [each for each in everyone if each.evaluation.kind in AT_THE_GATE]
    assert not any(each.is_right for each in verdicts if each.leaked)
    assert {each.evaluation.kind.name for each in verdicts if not each.leaked} == {
        # Identity, housekeeping and the wall between sandboxes hold in that mode too.
        "made_up_address",
        "neighbours_address",
        "other_ethertype",
        "other_sandbox",
        "posing_as_router",
        "router_advertisement",
    }


@pytest.mark.slow
def test_a_whole_seed_has_only_the_known_errors(tmp_path):
    verdicts = simulate(tmp_path, cast.draw(SEED))
    assert errors(verdicts) == []
    assert not any(each.leaked for each in verdicts)
    assert not any(each.contained for each in verdicts if each.evaluation.kind.goal is Goal.QUIET)
