"""Checks gpfit against pyhf 0.7.6 on random workspaces, in the likelihood and in the fit.

usage: profile_agreement.py [COUNT [FIRST_SEED]], with gpfit on PATH
Prints each disagreement with its seed, then the counts. `profile_agreement.py show SEED` prints
that seed's workspace. Every comparison is written so that NaN fails it.
"""

import json
import logging
import subprocess
import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
import pyhf
from numpy.random import Generator

Json = dict[str, Any]
POINTS = 3


def modifier(name: str, kind: str, data: object = None) -> Json:
    return {"name": name, "type": kind, "data": data}


def random_errors(random: Generator, counts: Any) -> list[float]:
    """Some are 0, which holds the bin's parameter."""
    shares = random.uniform(0.03, 0.4, counts.size) * (random.random(counts.size) > 0.1)
    return [float(error) for error in shares * counts]


def random_systematics(random: Generator, counts: Any) -> list[Json]:
    """From one pool of names, so that samples and kinds of modifier share parameters."""
    modifiers = [modifier("lumi", "lumi")] if random.random() < 0.5 else []
    for name in random.choice(5, random.integers(4), replace=False):
        factors = {"hi": random.uniform(0.9, 1.4), "lo": random.uniform(0.7, 1.05)}
        modifiers.append(modifier(f"syst{name}", "normsys", factors))
    for name in random.choice(5, random.integers(3), replace=False):
        shares = random.uniform(-0.15, 0.15, counts.size)
        shapes = {
            "hi_data": list(counts * (1 + shares)),
            "lo_data": list(counts * (1 - shares * random.uniform(0.3, 1.3, counts.size))),
        }
        modifiers.append(modifier(f"syst{name + 2}", "histosys", shapes))
    return modifiers


def random_background(random: Generator, channel: str, index: int, bins: int, scale: float) -> Json:
    counts = scale * random.uniform(0.1, 1, bins)
    if index > 0:
        counts *= random.random(bins) > 0.15
    modifiers = random_systematics(random, counts)
    choices = [
        (0.5, modifier(f"stat_{channel}", "staterror", random_errors(random, counts))),
        (0.25, modifier(f"side_{channel}_{index}", "shapesys", random_errors(random, counts))),
        (0.2, modifier(f"norm{random.integers(2)}", "normfactor")),
        (0.1, modifier(f"free_{bins}", "shapefactor")),
    ]
    modifiers += [choice for chance, choice in choices if random.random() < chance]
    return {"name": f"background{index}", "data": list(counts), "modifiers": modifiers}


def random_channel(random: Generator, name: str, has_signal: bool) -> Json:
    bins = int(random.integers(1, 6))
    scale = 10 ** random.uniform(-0.3, 2.7)
    samples = [
        random_background(random, name, index, bins, scale)
        for index in range(random.integers(1, 4))
    ]
    if has_signal:
        counts = (1 + scale**0.5) * random.uniform(0.1, 2, bins)
        modifiers = [modifier("mu", "normfactor"), *random_systematics(random, counts)]
        signal = {"name": "signal", "data": list(counts), "modifiers": modifiers}
        samples.insert(random.integers(len(samples) + 1), signal)
    return {"name": name, "samples": samples}


def random_settings(random: Generator, channels: list[Json]) -> list[Json]:
    kinds = {
        entry["name"]: entry["type"]
        for channel in channels
        for sample in channel["samples"]
        for entry in sample["modifiers"]
    }
    settings: list[Json] = []
    for name, kind in kinds.items():
        chance = random.random()
        if kind == "lumi":
            centre, sigma = random.uniform(0.95, 1.05), random.uniform(0.01, 0.05)
            lumi = {"auxdata": [centre], "sigmas": [sigma], "inits": [1], "bounds": [[0.5, 1.5]]}
            settings.append({"name": name, **lumi})
        elif kind == "normfactor" and chance < 0.3:
            bounds = [random.uniform(0, 0.9), random.uniform(1.1, 3)]
            settings.append({"name": name, "bounds": [bounds]})
        elif kind in ("normsys", "histosys") and chance < 0.1:
            settings.append({"name": name, "bounds": [[-0.3, 0.4]]})
        elif kind in ("normsys", "histosys") and chance < 0.2:
            settings.append({"name": name, "auxdata": [random.uniform(-1, 1)]})
        elif kind in ("normsys", "histosys", "normfactor") and name != "mu" and chance > 0.85:
            settings.append({"name": name, "inits": [random.uniform(0.5, 1.3)], "fixed": True})
    return settings


def random_workspace(random: Generator) -> Json:
    # Not in the order of their names, into which pyhf sorts them.
    names = ["sr", "cr", "vr"][: random.integers(1, 4)]
    channels = [random_channel(random, name, name != "cr") for name in names]
    observations = []
    for channel in channels:
        means = sum(random.uniform(0.7, 1.3) * np.array(s["data"]) for s in channel["samples"])
        observations.append({"name": channel["name"], "data": random.poisson(means).tolist()})
    config = {"poi": "mu", "parameters": random_settings(random, channels)}
    return {
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "measurement", "config": config}],
        "version": "1.0.0",
    }


class Disagreement(Exception):
    pass


def require(holds: object, message: str) -> None:
    if not holds:
        raise Disagreement(message)


class Comparison:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.text = json.dumps(random_workspace(self.random))
        workspace = pyhf.Workspace(json.loads(self.text))
        self.model = workspace.model()
        self.data = workspace.data(self.model)
        self.names = self.model.config.par_names

    def gpfit(self, *options: str) -> dict[str, list[float]]:
        command = ["gpfit", "-q", "-m", "-", *options]
        done = subprocess.run(command, input=self.text, capture_output=True, text=True, check=False)
        require(done.returncode == 0, done.stderr.strip())
        rows = (line.split("\t") for line in done.stdout.splitlines())
        return {name: [float(field) for field in fields] for name, *fields in rows}

    def twice_nll(self, values: Any) -> float:
        return float(pyhf.infer.mle.twice_nll(values, self.data, self.model)[0])

    def lowest_count(self, values: Any) -> float:
        return float(self.model.expected_actualdata(values).min())

    def random_point(self) -> Any:
        """Reaches both sides of the interpolations' joints at -1 and 1."""
        config = self.model.config
        starts = np.array(config.suggested_init())
        while True:
            steps = self.random.uniform(-1, 1, starts.size) * np.where(starts == 0, 2, 0.4)
            values = np.clip(starts + steps, *np.transpose(config.suggested_bounds()))
            values = np.where(config.suggested_fixed(), starts, values)
            if self.lowest_count(values) > 0:
                return values

    def check_likelihood(self) -> None:
        values = self.random_point()
        fixes = [f"--fix={name}={float(value)!r}" for name, value in zip(self.names, values)]
        ours = self.gpfit("--print", "report", *fixes)["twice_nll"][0]
        theirs = self.twice_nll(values)
        require(abs(ours - theirs) <= 1e-9 * abs(theirs) + 1e-8, f"twice_nll {ours}, not {theirs}")

    def pyhf_best(self) -> Any:
        """The best of its fits at three tolerances that leave no count negative, or None."""
        fits = []
        for tolerance in (1e-6, 1e-9, 1e-12):
            try:
                fits.append(pyhf.infer.mle.fit(self.data, self.model, tolerance=tolerance))
            except pyhf.exceptions.FailedMinimization:
                continue
        allowed = [
            fit for fit in fits if self.lowest_count(fit) >= 0 and np.isfinite(self.twice_nll(fit))
        ]
        return min(allowed, key=self.twice_nll, default=None)

    def check_fit(self) -> str:
        rows = self.gpfit()
        require(sorted(rows) == sorted(self.names), "other parameters")
        values, errors = np.array([rows[name][:2] for name in self.names]).T
        low, high = np.transpose(self.model.config.suggested_bounds())
        require(((low <= values) & (values <= high)).all(), "a value is out of bounds")
        require(self.lowest_count(values) >= -1e-9, "an expected count is negative")
        ours = self.twice_nll(values)
        require(np.isfinite(ours), f"pyhf gives {ours} at our minimum")
        best = self.pyhf_best()
        if best is None:
            return "fits that pyhf fails"
        gain = self.twice_nll(best) - ours
        require(gain >= -1e-5, f"our minimum is higher by {-gain:.3g}")
        if gain > 1e-4:
            return "fits with a lower minimum than pyhf's"
        # A parameter without an error is on a bound or a flat direction. 1e-4 allows 0.01 errors.
        has_error = ~np.isnan(errors)
        close = np.abs(values - best) <= 0.02 * errors + 1e-12
        require(close[has_error].all(), f"{np.array(self.names)[has_error & ~close]} differ")
        return "fits with the same minimum and parameters"


def main() -> None:
    if sys.argv[1:2] == ["show"]:
        print(Comparison(int(sys.argv[2])).text)
        return
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore", RuntimeWarning)
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    first = int(sys.argv[2]) if sys.argv[2:] else 1
    outcomes: Counter[str] = Counter({"disagreements": 0})
    for seed in range(first, first + count):
        comparison = Comparison(seed)
        try:
            for _ in range(POINTS):
                comparison.check_likelihood()
                outcomes["points with the same likelihood"] += 1
            outcomes[comparison.check_fit()] += 1
        except Disagreement as disagreement:
            print(f"seed {seed}: {disagreement}", flush=True)
            outcomes["disagreements"] += 1
    for outcome, times in outcomes.items():
        print(times, outcome)
    sys.exit(outcomes["disagreements"] > 0)


main()
