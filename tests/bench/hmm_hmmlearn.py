"""hmmlearn in its scaling mode, with the observations already in memory.

usage: hmm_hmmlearn.py forward STATES LENGTH   symbols a second, under a random model of 4 symbols
       hmm_hmmlearn.py gaussian FILE.npy       seconds for 10 updates, a path, and the posterior
       hmm_hmmlearn.py mvnormal|mixture FILE.npy   seconds for 10 updates
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from hmmlearn.hmm import GMMHMM, CategoricalHMM, GaussianHMM


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def forward(states: int, length: int) -> None:
    random = np.random.default_rng(1)
    model = CategoricalHMM(n_components=states, n_features=4, implementation="scaling")
    model.startprob_ = random.dirichlet(np.ones(states))
    model.transmat_ = random.dirichlet(np.ones(states), states)
    model.emissionprob_ = random.dirichlet(np.ones(4), states)
    symbols = random.integers(4, size=(length, 1))
    print(f"{length / seconds(lambda: model.score(symbols)):.4g}")


def gaussian_model(staying: float, means: list[float], variance: float) -> GaussianHMM:
    model = GaussianHMM(3, n_iter=10, tol=-np.inf, init_params="", implementation="scaling")
    model.startprob_ = np.array([0.34, 0.33, 0.33])
    model.transmat_ = np.where(np.eye(3), staying, (1 - staying) / 2)
    model.means_ = np.array(means).reshape(3, 1)
    model.covars_ = np.full((3, 1), variance)
    return model


def gaussian(path: str) -> None:
    """The models are those of hmm.sh."""
    values = np.load(path).reshape(-1, 1)
    true = gaussian_model(0.98, [0, 2, 4], 1)
    training = seconds(lambda: gaussian_model(0.8, [-1, 1.5, 5], 2).fit(values), 1)
    decoding = seconds(lambda: true.predict(values))
    smoothing = seconds(lambda: true.predict_proba(values))
    print(f"{training:.4g} {decoding:.4g} {smoothing:.4g}")


def family(name: str, path: str) -> None:
    """The models are those of hmm_emissions.sh."""
    values = np.load(path)
    settings = {"n_iter": 10, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
    states = np.arange(4.0)
    if name == "mvnormal":
        model = GaussianHMM(4, "full", **settings)
        model.means_ = states[:, None] + states
        model.covars_ = np.tile(np.where(np.eye(4), 1, 0.3), (4, 1, 1))
    else:
        model = GMMHMM(4, 2, **settings)
        model.weights_ = np.full((4, 2), 0.5)
        model.means_ = states[:, None, None] + np.array([[0.0] * 4, [3.0] * 4])
        model.covars_ = np.ones((4, 2, 4))
    model.startprob_ = np.full(4, 0.25)
    model.transmat_ = np.where(np.eye(4), 0.94, 0.02)
    # GMMHMM runs k-means even when it is given a start. Neither model is charged for setting up.
    model._init(values[:1000])
    model._init = lambda *arguments: None
    print(f"{seconds(lambda: model.fit(values), 1):.4g}")


if sys.argv[1] == "forward":
    forward(*(int(float(word)) for word in sys.argv[2:]))
elif sys.argv[1] == "gaussian":
    gaussian(sys.argv[2])
else:
    family(sys.argv[1], sys.argv[2])
