"""Time to a peer's front area, side by side in one warm process.

For each task, fairopt gets the fewest trials of 8, 16, 32 and 64 whose area on one split
reaches the peer's. An area on one split is noisy; `areas` holds the means.
"""

import warnings

from benchmarks.peers import contestants
from benchmarks.peers.areas import areas_of, box_of, run_and_cache
from benchmarks.peers.contestants import PEERS
from benchmarks.peers.tasks import TASKS, split_of

SPLIT = 2


def main() -> None:
    warnings.simplefilter("ignore")
    for contestant in (contestants.fairopt, PEERS["OxonFair"], PEERS["GridSearch"]):
        contestant(split_of("compas", "dp", 0))
    print("| task | gap | fairopt's default | peer | peer's result | fairopt reaches that in |")
    print("|---|---|---|---|---|---|")
    for name, gap in TASKS:
        split, box = split_of(name, gap, SPLIT), box_of(name, gap)
        ours = [contestants.fairopt(split, n_trials=trials) for trials in (8, 16, 32, 64)]
        areas = areas_of(ours, box)
        peers = ["GridSearch", "OxonFair", *["ExponentiatedGradient"] * (name == "acs-race")]
        for peer in peers:
            theirs = run_and_cache(peer, name, gap, SPLIT)
            (area,) = areas_of([theirs], box)
            enough = [entry.seconds for entry, own in zip(ours, areas, strict=True) if own >= area]
            reached = (
                f"{enough[0]:.2f} s ({enough[0] / theirs.seconds:.2f})" if enough else "not reached"
            )
            result = f"{area:.3f} in {theirs.seconds:.2f} s"
            default = f"{areas[-1]:.3f} in {ours[-1].seconds:.2f} s"
            print(
                f"| {name} | {gap} | {default} | {peer} | {result} | {reached} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
