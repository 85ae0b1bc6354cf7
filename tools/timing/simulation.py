"""Counts the misses and false alarms in a seeded simulation. Load does not change them."""

import tempfile
from pathlib import Path

from simulation import cast, score, table, trial


def measure(program: Path, rounds: int) -> None:
    """Each round is one of the reporting seeds."""
    seeds, verdicts = cast.REPORTING_SEEDS[:rounds], []
    for seed in seeds:
        evaluations = cast.draw(seed)
        with tempfile.TemporaryDirectory(prefix="sallyport-simulation-") as folder:
            verdicts += score.judge(evaluations, trial.run(program, Path(folder), evaluations))
    print(f"\nSimulated evaluations, {cast.EVALUATIONS:,} for each of the seeds {list(seeds)}\n")
    print(table.kinds(verdicts), table.totals(verdicts), sep="\n\n")
