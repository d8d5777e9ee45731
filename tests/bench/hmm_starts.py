"""How often one start of gphmmfit, and one of hmmlearn, reaches the best known likelihood.

usage: hmm_starts.py STARTS [CASE]...   prints rows: case, then for each tool hits and seconds a start

Both make up to 100 updates and stop at the same gain. The best known likelihood is the highest that
any start reaches, or that training reaches from the model that drew the data. A hit is within 3 of
it, which allows for another first state. Seconds are of the processor.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from hmmlearn import hmm
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
SLACK = 3.0


@dataclass
class Case:
    emission: str  # as for --emission
    transitions: Array
    block: str  # the model's emit: block
    steps: int


def words(numbers: ArrayLike) -> str:
    return " ".join(repr(float(number)) for number in np.ravel(numbers))


def sticky(states: int, staying: float) -> Array:
    return staying * np.eye(states) + (1 - staying) / (states - 1) * (1 - np.eye(states))


def ring(states: int, staying: float) -> Array:
    return staying * np.eye(states) + (1 - staying) * np.roll(np.eye(states), 1, axis=1)


def hub(states: int, leaving: float, returning: float) -> Array:
    transitions = (1 - returning) * np.eye(states)
    transitions[:, 0] = returning
    transitions[0] = leaving / (states - 1)
    transitions[0, 0] = 1 - leaving
    return transitions


def gaussian(transitions: Array, means: ArrayLike, variances: ArrayLike, steps: int) -> Case:
    columns = np.size(means) // len(transitions)
    spread = np.broadcast_to(variances, np.shape(means))
    block = f"gaussian {columns} mean: {words(means)} var: {words(spread)}"
    return Case("gaussian", transitions, block, steps)


def poisson(transitions: Array, rates: ArrayLike, steps: int) -> Case:
    block = f"poisson {np.size(rates) // len(transitions)} rate: {words(rates)}"
    return Case("poisson", transitions, block, steps)


def categorical(transitions: Array, rows: ArrayLike, steps: int) -> Case:
    block = f"categorical {np.shape(rows)[1]} B: {words(rows)}"
    return Case("categorical", transitions, block, steps)


def make_cases() -> dict[str, Case]:
    random = np.random.default_rng(1)
    grid = [(x, y) for x in (0, 3, 6) for y in (0, 3, 6)]
    noisy = np.column_stack([[0, 3, 6], np.zeros((3, 5))])
    covariances = [[1, 0.9, 0.9, 1], [1, -0.9, -0.9, 1], [0.3, 0, 0, 0.3]]
    correlated = f"mvnormal 2 mean: 0 0 0 0 1 1 cov: {words(covariances)}"
    mixed = "mixture 1 2 weight: .5 .5 .5 .5 mean: 0 6 3 9 var: 1 1 1 1"
    bases = [[0.3, 0.2, 0.2, 0.3], [0.25, 0.25, 0.25, 0.25], [0.2, 0.3, 0.3, 0.2]]
    return {
        "rare levels": gaussian(hub(5, 0.005, 0.12), [0, -9, 8, 16, 40], 1, 6000),
        "ring of 16": gaussian(ring(16, 0.85), 2.5 * np.arange(16), 0.5, 3000),
        "grid of 9": gaussian(sticky(9, 0.9), grid, 1, 3000),
        "overlapping levels": gaussian(sticky(4, 0.99), [0, 0.8, 1.6, 2.4], 1, 5000),
        "volatility": gaussian(sticky(3, 0.98), [0, 0, 0], [1, 5, 25], 3000),
        "quick cycle": gaussian(ring(5, 0.05), [0, 4, 1, 6, 3], 1, 2000),
        "columns of noise": gaussian(sticky(3, 0.95), noisy, [1, 9, 9, 9, 9, 9], 2000),
        "correlations": Case("mvnormal", sticky(3, 0.95), correlated, 2000),
        "interleaved mixtures": Case("mixture:2", sticky(2, 0.95), mixed, 1000),
        "copy number": poisson(hub(5, 0.01, 0.04), [30, 1, 15, 45, 60], 4000),
        "spike counts": poisson(sticky(6, 0.9), random.gamma(1, 3, (6, 8)), 2000),
        "loaded die": categorical(sticky(2, 0.95), [[1 / 6] * 6, [0.1] * 5 + [0.5]], 3000),
        "isochores": categorical(sticky(3, 0.9995), bases, 40000),
        "words": categorical(random.dirichlet([0.3] * 5, 5), random.dirichlet([0.2] * 30, 5), 5000),
        "period of 3": categorical(ring(3, 0.02), random.dirichlet([4] * 4, 3), 5000),
    }


def fit(*arguments: str) -> float:
    command = ["gphmmfit", "-q", "-D", "cpu", "-j", "1", *arguments]
    model = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(model.split("# loglik ")[1].split()[0])


def fit_peer(emission: str, states: int, values: Array, seed: int, tolerance: float) -> float:
    options = {"n_components": states, "n_iter": 100, "tol": tolerance, "random_state": seed}
    family, _, components = emission.partition(":")
    if family == "categorical":
        model = hmm.CategoricalHMM(implementation="scaling", **options)
        values = values - 1
    elif family == "poisson":
        model = hmm.PoissonHMM(**options)
    elif family == "mixture":
        model = hmm.GMMHMM(n_mix=int(components), **options)
    else:
        shape = "full" if family == "mvnormal" else "diag"
        model = hmm.GaussianHMM(covariance_type=shape, **options)
    rows = values.astype(int) if family in ("categorical", "poisson") else values
    try:
        return float(model.fit(rows).score(rows))
    except ValueError:  # as when a state is left with no steps
        return -np.inf


def compare(emission: str, states: int, path: str, known: float, starts: int) -> str:
    values = np.loadtxt(path, ndmin=2)
    options = ("--states", str(states), "--emission", emission, path)
    before = sum(os.times()[2:4])
    ours = np.array([fit("-S", str(seed), *options) for seed in range(1, starts + 1)])
    our_seconds = sum(os.times()[2:4]) - before
    before = time.process_time()
    tolerance = 1e-6 * abs(known)
    peer = np.array([fit_peer(emission, states, values, seed, tolerance) for seed in range(starts)])
    peer_seconds = time.process_time() - before
    enough = np.nanmax([known, *ours, *peer]) - SLACK
    return "\t".join(
        f"{np.sum(likelihoods >= enough)}\t{seconds / starts:.2g}"
        for likelihoods, seconds in ((ours, our_seconds), (peer, peer_seconds))
    )


def draw(case: Case, folder: str) -> float:
    """Writes the data, and returns the likelihood that training reaches from the true model."""
    states = len(case.transitions)
    with open(f"{folder}/model", "w", encoding="ascii") as model:
        print(f"N= {states} A: {words(case.transitions)} emit: {case.block}", file=model)
        print(f"pi: {words(np.full(states, 1 / states))}", file=model)
    with open(f"{folder}/data", "w", encoding="ascii") as data:
        command = ["gprand", "hmm", f"{folder}/model", "-n", str(case.steps), "-S", "1"]
        subprocess.run(command, stdout=data, check=True)
    return fit("-m", f"{folder}/model", "-n", "1000", f"{folder}/data")


def main() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    cases = make_cases()
    print("# case\tgphmmfit\tseconds\thmmlearn\tseconds")
    for name in sys.argv[2:] or cases:
        case = cases[name]
        with tempfile.TemporaryDirectory() as folder:
            known = draw(case, folder)
            states = len(case.transitions)
            row = compare(case.emission, states, f"{folder}/data", known, int(sys.argv[1]))
        print(name, row, sep="\t", flush=True)


if __name__ == "__main__":
    main()
