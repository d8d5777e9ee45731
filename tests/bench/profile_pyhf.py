"""pyhf on a workspace.

usage: profile_pyhf.py toys|cls WORKSPACE [PATCH [NAME]]
`toys` prints the background toys a second for q0, loading left out; `cls` the asymptotic CLs.
"""

import gzip
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyhf

SECONDS = 5


def read_json(path: str) -> Any:
    text = Path(path).read_bytes()
    return json.loads(gzip.decompress(text) if path.endswith(".gz") else text)


def load(path: str, patch_path: str = "", name: str = "") -> tuple[Any, list[float]]:
    workspace = pyhf.Workspace(read_json(path))
    patches = [read_json(patch_path)] if patch_path else []
    if name:
        patches = [pyhf.PatchSet(patches[0])[name]]
    model = workspace.model(patches=patches)
    return model, workspace.data(model)


def toy_rate(model: Any, data: list[float]) -> float:
    config = model.config
    settings = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    distribution = model.make_pdf(pyhf.infer.mle.fixed_poi_fit(0, data, model))
    np.random.seed(1)
    toys = 0
    start = time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        toys += 1
        try:
            pyhf.infer.test_statistics.q0(0, distribution.sample(), model, *settings)
        except pyhf.exceptions.FailedMinimization:
            pass  # in pyhf's favour, it counts as done
    return toys / (time.perf_counter() - start)


def main() -> None:
    model, data = load(*sys.argv[2:])
    if sys.argv[1] == "toys":
        print(toy_rate(model, data))
    else:
        print(pyhf.infer.hypotest(1.0, data, model, return_expected_set=True)[0])


main()
