"""The double well by Leimkuhler and Matthews's step, in doubles. Prints steps a second.

usage: walkers_peers.py jax|numpy WALKERS STEPS
"""

import math
import sys
import time
from typing import Any

TIME_STEP = 0.01
HALF_SIGMA = math.sqrt(2 * 0.3 * TIME_STEP) / 2


def step(x: Any, last: Any, noise: Any) -> Any:
    return x - 4 * TIME_STEP * x * (x * x - 1) + HALF_SIGMA * (last + noise)


def with_numpy(walkers: int, steps: int) -> tuple[float, Any]:
    import numpy

    generator = numpy.random.default_rng(1)
    started = time.perf_counter()
    x = numpy.zeros(walkers)
    last = generator.standard_normal(walkers)
    for _ in range(steps):
        noise = generator.standard_normal(walkers)
        x, last = step(x, last, noise), noise
    return time.perf_counter() - started, x


def with_jax(walkers: int, steps: int) -> tuple[float, Any]:
    """Compiling is not timed."""
    import jax

    jax.config.update("jax_enable_x64", True)

    def advance(state: Any, key: Any) -> Any:
        noise = jax.random.normal(key, (walkers,))
        return (step(state[0], state[1], noise), noise), None

    @jax.jit
    def walk(keys: Any) -> Any:
        start = jax.numpy.zeros(walkers), jax.random.normal(keys[0], (walkers,))
        return jax.lax.scan(advance, start, keys[1:])[0][0]

    keys = jax.random.split(jax.random.key(1), steps + 1)
    times = []
    for _ in range(4):
        started = time.perf_counter()
        x = walk(keys).block_until_ready()
        times.append(time.perf_counter() - started)
    return min(times), x


def main() -> None:
    walkers, steps = int(sys.argv[2]), int(sys.argv[3])
    seconds, x = {"jax": with_jax, "numpy": with_numpy}[sys.argv[1]](walkers, steps)
    if not abs(float((x * x).mean()) - 0.9) < 0.02:
        sys.exit("the peer's walkers did not settle in the wells")
    print(walkers * steps / seconds)


if __name__ == "__main__":
    main()
