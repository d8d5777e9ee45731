"""Prints a workspace like that of a search: 3 channels of 10 bins, 4 samples, 51 parameters."""

import json
import math
import random
from typing import Any

BINS = 10
# For each channel: the signal's peak, and each background's count in the first bin.
CHANNELS = {
    "signal_region": (6.5, {"top": 70, "w_jets": 35, "diboson": 23}),
    "top_control": (1.0, {"top": 400, "w_jets": 40, "diboson": 25}),
    "w_control": (1.0, {"top": 70, "w_jets": 300, "diboson": 30}),
}
generator = random.Random(1)


def modifier(name: str, kind: str, data: object = None) -> dict[str, Any]:
    return {"name": name, "type": kind, "data": data}


def systematics(counts: list[float]) -> list[dict[str, Any]]:
    """The luminosity, 3 of 10 uncertainties on the rate, and 4 of 9 on the shape."""
    modifiers = [modifier("lumi", "lumi")]
    for index in sorted(generator.sample(range(10), 3)):
        size = generator.uniform(0.03, 0.15)
        factors = {"hi": 1 + size, "lo": 1 - size * generator.uniform(0.7, 1.1)}
        modifiers.append(modifier(f"rate{index}", "normsys", factors))
    for index in sorted(generator.sample(range(9), 4)):
        size, phase = generator.uniform(0.02, 0.1), generator.uniform(0, 2 * math.pi)
        shifts = [size * count * math.cos(phase + at / 3) for at, count in enumerate(counts)]
        shapes = {
            "hi_data": [count + shift for count, shift in zip(counts, shifts)],
            "lo_data": [count - 0.8 * shift for count, shift in zip(counts, shifts)],
        }
        modifiers.append(modifier(f"shape{index}", "histosys", shapes))
    return modifiers


def samples(channel: str) -> list[dict[str, Any]]:
    peak, backgrounds = CHANNELS[channel]
    counts = {"signal": [peak * math.exp(-((at - 5.5) ** 2) / 4) + 0.05 for at in range(BINS)]}
    own = {"signal": modifier("mu", "normfactor")}
    for name, first in backgrounds.items():
        length = generator.uniform(2.7, 4)
        counts[name] = [first * math.exp(-at / length) for at in range(BINS)]
        errors = [math.sqrt(0.15 * count) for count in counts[name]]
        own[name] = modifier(f"stat_{channel}", "staterror", errors)
    return [
        {"name": name, "data": data, "modifiers": [own[name], *systematics(data)]}
        for name, data in counts.items()
    ]


def observe(channel: dict[str, Any]) -> dict[str, Any]:
    """About the counts that are expected with the signal."""
    means = [sum(counts) for counts in zip(*(sample["data"] for sample in channel["samples"]))]
    counts = [round(mean + generator.uniform(-1, 1) * math.sqrt(mean)) for mean in means]
    return {"name": channel["name"], "data": counts}


def main() -> None:
    channels = [{"name": name, "samples": samples(name)} for name in CHANNELS]
    lumi = {"name": "lumi", "auxdata": [1], "sigmas": [0.02], "inits": [1], "bounds": [[0.5, 1.5]]}
    workspace = {
        "channels": channels,
        "observations": [observe(channel) for channel in channels],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": [lumi]}}],
        "version": "1.0.0",
    }
    print(json.dumps(workspace))


main()
