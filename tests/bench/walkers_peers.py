"""The walkers' jobs of walkers.sh by the same steps, in doubles. Prints steps a second.

usage: walkers_peers.py jax|numpy well|growth|inertia WALKERS STEPS
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

TIME_STEP = 0.01
TEMPERATURE = 0.3
DECAY = math.exp(-TIME_STEP)


class Job(NamedTuple):
    """A state is a tuple of arrays, of which the first is the position."""

    start: Callable[[Any], tuple[Any, ...]]
    step: Callable[[tuple[Any, ...], Any], tuple[Any, ...]]
    mean_square: Callable[[int], float]


def force(x: Any) -> Any:
    return -4 * x * (x * x - 1)


def leimkuhler_matthews(state: tuple[Any, ...], noise: Any) -> tuple[Any, ...]:
    x, last = state
    half_sigma = math.sqrt(2 * TEMPERATURE * TIME_STEP) / 2
    return x - 4 * TIME_STEP * x * (x * x - 1) + half_sigma * (last + noise), noise


def euler(state: tuple[Any, ...], noise: Any) -> tuple[Any, ...]:
    return (state[0] * (1 + 0.05 * TIME_STEP + 0.1 * math.sqrt(TIME_STEP) * noise),)


def baoab(state: tuple[Any, ...], noise: Any) -> tuple[Any, ...]:
    x, v = state
    v = v + TIME_STEP / 2 * force(x)
    x = x + TIME_STEP / 2 * v
    v = DECAY * v + math.sqrt((1 - DECAY**2) * TEMPERATURE) * noise
    x = x + TIME_STEP / 2 * v
    return x, v + TIME_STEP / 2 * force(x)


JOBS = {
    "well": Job(lambda noise: (0 * noise, noise), leimkuhler_matthews, lambda _: 0.9),
    "growth": Job(
        lambda noise: (0 * noise + 1,), euler, lambda steps: math.exp(0.11 * steps * TIME_STEP)
    ),
    "inertia": Job(lambda noise: (0 * noise, math.sqrt(TEMPERATURE) * noise), baoab, lambda _: 0.9),
}


def with_numpy(job: Job, walkers: int, steps: int) -> tuple[float, Any]:
    import numpy

    generator = numpy.random.default_rng(1)
    started = time.perf_counter()
    state = job.start(generator.standard_normal(walkers))
    for _ in range(steps):
        state = job.step(state, generator.standard_normal(walkers))
    return time.perf_counter() - started, state[0]


def with_jax(job: Job, walkers: int, steps: int) -> tuple[float, Any]:
    """Compiling is not timed."""
    import jax

    jax.config.update("jax_enable_x64", True)

    def advance(state: Any, key: Any) -> Any:
        return job.step(state, jax.random.normal(key, (walkers,))), None

    @jax.jit
    def walk(keys: Any) -> Any:
        start = job.start(jax.random.normal(keys[0], (walkers,)))
        return jax.lax.scan(advance, start, keys[1:])[0][0]

    keys = jax.random.split(jax.random.key(1), steps + 1)
    times = []
    for _ in range(4):
        started = time.perf_counter()
        x = walk(keys).block_until_ready()
        times.append(time.perf_counter() - started)
    return min(times), x


def main() -> None:
    job, walkers, steps = JOBS[sys.argv[2]], int(sys.argv[3]), int(sys.argv[4])
    seconds, x = {"jax": with_jax, "numpy": with_numpy}[sys.argv[1]](job, walkers, steps)
    if not abs(float((x * x).mean()) / job.mean_square(steps) - 1) < 0.03:
        sys.exit("the peer's walkers have the wrong mean square")
    print(walkers * steps / seconds)


if __name__ == "__main__":
    main()
