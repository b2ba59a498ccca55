"""Time to a peer's regret, side by side in one warm process.

fairopt gets the fewest trials of 8, 16, 32 and 64 whose regret is at most the peer's, with at
most 0.05 more overshoot. Both are means of two samples.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.peers.contestants import ENTRIES, Offer, fairopt
from benchmarks.peers.regret import judge, play
from benchmarks.peers.tasks import Sample, Task

TASKS = (Task("income", "sex", "dp", 6_000), Task("coverage", "race", "dp", 30_000))
PEERS = ("OxonFair-tuned", "GridSearch-tuned")


def figures(contestant: Callable[..., Offer], task: Task) -> np.ndarray:
    """Regret, overshoot and seconds."""
    results = [play(contestant, Sample(task, seed)) for seed in range(2)]
    return np.mean([[*judge(task, one), *one["seconds"]] for one in results], axis=0)


def main() -> None:
    warnings.simplefilter("ignore")
    for contestant in (fairopt, ENTRIES[PEERS[0]]):  # Warms up.
        play(contestant, Sample(TASKS[0], 0))
    print("| task | fairopt, 64 trials | peer | its time | fairopt reaches its regret in |")
    print("|---|---|---|---|---|")
    for task in TASKS:
        ours = [figures(partial(fairopt, n_trials=trials), task) for trials in (8, 16, 32, 64)]
        for peer in PEERS:
            regret, overshoot, seconds = figures(ENTRIES[peer], task)
            enough = [own[2] for own in ours if own[0] <= regret and own[1] <= overshoot + 0.05]
            reached = f"{enough[0]:.1f} s ({enough[0] / seconds:.2f}×)" if enough else "not reached"
            print(f"| {task} | {ours[-1][2]:.1f} s | {peer} | {seconds:.1f} s | {reached} |")


if __name__ == "__main__":
    main()
