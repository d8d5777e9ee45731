"""hmmlearn's forward algorithm, in its scaling mode, on a random dense model with 4 symbols.

usage: hmm_hmmlearn.py STATES LENGTH   prints symbols a second, with the symbols already in memory
"""

import sys
import time

import numpy as np
from hmmlearn.hmm import CategoricalHMM

states, length = (int(float(word)) for word in sys.argv[1:])
random = np.random.default_rng(1)
model = CategoricalHMM(n_components=states, n_features=4, implementation="scaling")
model.startprob_ = random.dirichlet(np.ones(states))
model.transmat_ = random.dirichlet(np.ones(states), states)
model.emissionprob_ = random.dirichlet(np.ones(4), states)
symbols = random.integers(4, size=(length, 1))
times = []
for _ in range(3):
    started = time.perf_counter()
    model.score(symbols)
    times.append(time.perf_counter() - started)
print(f"{length / min(times):.4g}")
