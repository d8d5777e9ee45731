"""The scaled forward algorithm in JAX, in doubles, on a random dense model with 4 symbols.

usage: hmm_jax.py STATES:SEQUENCES:LENGTH...   prints symbols a second for each, once compiled
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


@jax.jit
def by_scan(initial: jax.Array, moves: jax.Array, emits: jax.Array, steps: jax.Array) -> jax.Array:
    def step(vector: jax.Array, symbols: jax.Array) -> tuple[jax.Array, jax.Array]:
        weighted = vector * emits[symbols]
        total = weighted.sum(axis=1, keepdims=True)
        return (weighted / total) @ moves, jnp.log(total[:, 0])

    start = jnp.broadcast_to(initial, (steps.shape[1], len(initial)))
    return jax.lax.scan(step, start, steps)[1].sum(axis=0)


@jax.jit
def by_tree(initial: jax.Array, moves: jax.Array, emits: jax.Array, steps: jax.Array) -> jax.Array:
    """For one sequence whose length is a power of two."""
    matrices = emits[steps[:, 0]][:, :, None] * moves
    scale = 0.0
    while len(matrices) > 1:
        matrices = (matrices[0::2, :, :, None] * matrices[1::2, None, :, :]).sum(axis=2)
        tops = matrices.max(axis=(1, 2), keepdims=True)
        matrices, scale = matrices / tops, scale + jnp.log(tops).sum()
    return scale + jnp.log((initial @ matrices[0]).sum())


def rate(states: int, sequences: int, length: int) -> float:
    random = np.random.default_rng(1)
    arrays = [
        random.dirichlet(np.ones(states)),
        random.dirichlet(np.ones(states), states),
        random.dirichlet(np.ones(4), states).T,
        random.integers(4, size=(length, sequences), dtype=np.uint8),
    ]
    arguments = [jnp.asarray(array) for array in arrays]
    forward = by_tree if sequences == 1 and states <= 8 else by_scan
    times = []
    for _ in range(4):
        started = time.perf_counter()
        forward(*arguments).block_until_ready()
        times.append(time.perf_counter() - started)
    return sequences * length / min(times)


for case in sys.argv[1:]:
    print(f"{rate(*map(int, case.split(':'))):.4g}")
