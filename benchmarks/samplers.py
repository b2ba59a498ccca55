"""`GuidedSampler` against TPE in a plain `study.optimize` loop, from objective values alone."""

import numpy as np
import optuna

from fairopt import GuidedSampler
from fairopt.metrics import pareto


def _zdt(x: np.ndarray, power: float) -> list[float]:
    distance = 1 + 9 * x[1:].mean()
    return [x[0], distance * (1 - (x[0] / distance) ** power)]


def _dtlz2(x: np.ndarray) -> list[float]:
    radius, (a, b) = 1 + ((x[2:] - 0.5) ** 2).sum(), x[:2] * np.pi / 2
    return list(radius * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)]))


def _binh_korn(x: np.ndarray) -> list[float]:
    x = x * [5, 3]
    return [4 * (x**2).sum(), ((x - 5) ** 2).sum()]


def _fonseca(x: np.ndarray) -> list[float]:
    return [1 - np.exp(-((4 * x - 2 + sign / np.sqrt(len(x))) ** 2).sum()) for sign in (1, -1)]


# The number of parameters, each from 0 to 1; the objectives; and the hypervolume's corner.
PROBLEMS = {
    "Binh and Korn": (2, _binh_korn, [140, 52]),
    "Fonseca and Fleming": (3, _fonseca, [1, 1]),
    "ZDT1": (5, lambda x: _zdt(x, 0.5), [1.1, 3]),
    "ZDT2": (5, lambda x: _zdt(x, 2), [1.1, 3]),
    "DTLZ2": (5, _dtlz2, [1.5] * 3),
    "sphere": (4, lambda x: [((x - 0.3) ** 2).sum()], [0.1]),
}


def hypervolume_of(name: str, sampler: optuna.samplers.BaseSampler, trials: int) -> float:
    """As a share of the box from zero to the corner."""
    size, objectives, corner = PROBLEMS[name]
    study = optuna.create_study(directions=["minimize"] * len(corner), sampler=sampler)
    study.optimize(
        lambda trial: objectives(
            np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(size)])
        ),
        trials,
    )
    values = np.array([trial.values for trial in study.trials]) / corner
    return pareto.hypervolume(values, np.ones(len(corner)))


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print("| problem | guided | TPE |\n|---|---|---|")
    for name in PROBLEMS:
        cells = []
        for sampler in (GuidedSampler, optuna.samplers.TPESampler):
            volumes = [hypervolume_of(name, sampler(seed=seed), 80) for seed in range(10, 20)]
            cells.append(f"{np.mean(volumes):.3f} ± {np.std(volumes, ddof=1) / 10**0.5:.3f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
