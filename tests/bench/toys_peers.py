"""Toys a second of the Python peers, on one core, imports left out.

usage: toys_peers.py numpy|pyhf|pyhf-syst|bumphunter TOYS, in a folder with obs.txt, bkg.txt,
sig.txt and syst.txt.
"""

import contextlib
import io
import sys
import time
from collections.abc import Callable

import numpy as np

observed, background, signal = (np.loadtxt(f"{name}.txt") for name in ("obs", "bkg", "sig"))


def numpy_job(toys: int) -> Callable[[], object]:
    generator = np.random.default_rng(1)

    def run() -> int:
        extreme = 0
        for _ in range(toys // 2000):
            counts = generator.poisson(background, (2000, background.size))
            terms = background - counts + counts * np.log(np.maximum(counts, 1) / background)
            extreme += np.count_nonzero(2 * terms.sum(axis=1) >= background.size)
        return extreme

    return run


def pyhf_job(toys: int, with_nuisances: bool) -> Callable[[], object]:
    import pyhf

    # pyhf has one factor a sample, so here each nuisance moves all the bins alike.
    factors = np.loadtxt("syst.txt").max(axis=0) if with_nuisances else []
    nuisances = [
        {"name": f"x{index}", "type": "normsys", "data": {"hi": factor, "lo": 1 / factor}}
        for index, factor in enumerate(map(float, factors))
    ]
    strength = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": [strength]},
        {"name": "background", "data": background.tolist(), "modifiers": nuisances},
    ]
    model = pyhf.Model({"channels": [{"name": "all", "samples": samples}]})
    data = observed.tolist() + model.config.auxdata
    # It draws ntoys under each of two hypotheses.
    calculator = pyhf.infer.calculators.ToyCalculator(
        data, model, test_stat="qtilde", ntoys=toys // 2, track_progress=False
    )
    return lambda: calculator.distributions(1.0)


def bumphunter_job(toys: int) -> Callable[[], object]:
    import pyBumpHunter

    edges = np.arange(background.size + 1.0)
    hunter = pyBumpHunter.BumpHunter1D(
        width_min=1, width_max=20, scan_step=1, npe=toys, nworker=1, seed=1, bins=edges
    )
    return lambda: hunter.bump_scan(observed, background, is_hist=True)


def main() -> None:
    peer, toys = sys.argv[1], int(float(sys.argv[2]))
    if peer.startswith("pyhf"):
        job = pyhf_job(toys, peer == "pyhf-syst")
    else:
        job = {"numpy": numpy_job, "bumphunter": bumphunter_job}[peer](toys)
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        job()
    print(toys / (time.perf_counter() - start))


main()
