"""Refitted toys in JAX: q0 by Fisher scoring in doubles, jitted and vmapped over a batch.

usage: profile_jax.py WORKSPACE BATCH [check]
Prints background toys a second, compiling left out; or with `check`, fails unless the batch's q0
are pyhf's. The workspace must be of the kind that profile_search.py makes: channels of one size,
a strength, lumi, normsys, histosys and a staterror for each channel.

The Jacobian is written out, and the per-bin parameters are eliminated before the solve.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
Array = Any
STEPS = 6  # for each of a toy's two fits
MU, LUMI = 0, 1


class Point(NamedTuple):
    """The parameters, or the auxiliary data that constrain them."""

    shared: Array  # mu, lumi, then the normsys and histosys
    gammas: Array  # channel, bin


def modifiers(workspace: Any) -> Iterator[tuple[tuple[int, int], Any]]:
    for channel_index, channel in enumerate(workspace["channels"]):
        for sample_index, sample in enumerate(channel["samples"]):
            for modifier in sample["modifiers"]:
                yield (channel_index, sample_index), modifier


def sextic(up: Array, down: Array) -> Array:
    """The coefficients of x to x^6 that join up^x at 1 and down^-x at -1 smoothly."""
    powers = np.arange(1, 7)
    rows = [
        factor * x ** (powers - order)
        for x in (1.0, -1.0)
        for order, factor in enumerate((1, powers, powers * (powers - 1)))
    ]
    ends = [up - 1, up * np.log(up), up * np.log(up) ** 2]
    ends += [down - 1, -down * np.log(down), down * np.log(down) ** 2]
    return np.einsum("ij,j...->i...", np.linalg.inv(rows), ends)


class Model:
    """Arrays are indexed by channel c, sample s, bin b and parameter p, in that order."""

    def __init__(self, workspace: Any) -> None:
        channels = workspace["channels"]
        self.nominal = np.array([[s["data"] for s in c["samples"]] for c in channels], float)
        self.observed = np.array([entry["data"] for entry in workspace["observations"]], float)
        names = {
            kind: sorted({m["name"] for _, m in modifiers(workspace) if m["type"] == kind})
            for kind in ("normsys", "histosys")
        }
        self.names = ["mu", "lumi", *names["normsys"], *names["histosys"]]
        self.first_shape = 2 + len(names["normsys"])
        self.read_modifiers(workspace, names["normsys"], names["histosys"])
        lumi_sigma = workspace["measurements"][0]["config"]["parameters"][0]["sigmas"][0]
        self.precisions = np.array([0, lumi_sigma**-2] + [1] * (len(self.names) - 2))

    def read_modifiers(self, workspace: Any, rates: list[str], shapes: list[str]) -> None:
        samples = self.nominal.shape[:2]
        factors = np.ones((2, *samples, len(rates)))
        shifts = np.zeros((2, *self.nominal.shape, len(shapes)))
        variances = np.zeros(self.nominal.shape)
        self.has = {kind: np.zeros(samples) for kind in ("normfactor", "lumi", "staterror")}
        for (c, s), modifier in modifiers(workspace):
            name, kind, data = modifier["name"], modifier["type"], modifier["data"]
            if kind == "normsys":
                factors[:, c, s, rates.index(name)] = data["hi"], data["lo"]
            elif kind == "histosys":
                varied = np.array([data["hi_data"], data["lo_data"]])
                shifts[:, c, s, :, shapes.index(name)] = varied - self.nominal[c, s]
            else:
                self.has[kind][c, s] = 1
                variances[c, s] += np.square(data) if kind == "staterror" else 0
        self.log_up, self.log_down = np.log(factors)
        self.sextic = sextic(*factors)
        self.odd, self.even = (shifts[0] - shifts[1]) / 2, (shifts[0] + shifts[1]) / 2
        covered = (self.nominal * self.has["staterror"][..., None]).sum(1)
        self.gamma_precisions = covered**2 / variances.sum(1)

    def rate_factors(self, x: Array) -> tuple[Array, Array]:
        """Each sample's product of normsys, and the slopes of its logarithm."""
        value, slope = 0.0, 0.0
        for coefficient in (*self.sextic[::-1], 1):
            value, slope = value * x + coefficient, slope * x + value
        outer_slope = jnp.where(x > 0, self.log_up, -self.log_down)
        inside = abs(x) < 1
        product = jnp.where(inside, value, 1).prod(-1)
        product *= jnp.exp(jnp.where(inside, 0, outer_slope * x).sum(-1))
        return product, jnp.where(inside, slope / value, outer_slope)

    def expected(self, point: Point) -> tuple[Array, Array, Array]:
        """The counts, and their slopes by the shared parameters and by their bins' gammas."""
        mu, lumi = point.shared[MU], point.shared[LUMI]
        rate, log_slopes = self.rate_factors(point.shared[2 : self.first_shape])
        x = point.shared[self.first_shape :]
        y = jnp.clip(x, -1, 1)
        bend = x * y * (15 - 10 * y**2 + 3 * y**4) / 8
        bend_slope = y * (15 - 20 * y**2 + 9 * y**4) / 4
        shifted = self.nominal + (self.odd * x + self.even * bend).sum(-1)
        is_signal, has_lumi, has_gamma = (mask[..., None] for mask in self.has.values())
        unit = rate[..., None] * jnp.where(has_lumi, lumi, 1)
        gammas = jnp.where(has_gamma, point.gammas[:, None], 1)
        strength = jnp.where(is_signal, mu, 1)
        scale = unit * gammas * strength
        counts = scale * shifted
        slopes = [
            (is_signal * unit * gammas * shifted)[..., None],
            (has_lumi * counts / lumi)[..., None],
            counts[..., None] * log_slopes[:, :, None],
            scale[..., None] * (self.odd + self.even * bend_slope),
        ]
        by_shared = jnp.concatenate([slope.sum(1) for slope in slopes], -1)
        return counts.sum(1), by_shared, (has_gamma * unit * strength * shifted).sum(1)

    def deviance(self, point: Point, counts: Array, auxiliary: Point) -> Array:
        means = self.expected(point)[0]
        return (
            2 * (means - counts * jnp.log(means)).sum()
            + (self.precisions * (point.shared - auxiliary.shared) ** 2).sum()
            + (self.gamma_precisions * (point.gammas - auxiliary.gammas) ** 2).sum()
        )

    def step(self, point: Point, counts: Array, auxiliary: Point, mu_is_free: bool) -> Point:
        means, by_shared, by_gamma = self.expected(point)
        first = 0 if mu_is_free else 1
        by_shared, precisions = by_shared[..., first:], self.precisions[first:]
        # With its gamma eliminated, a bin is a residual of a larger variance.
        gamma_offsets = point.gammas - auxiliary.gammas
        residuals = counts - means + by_gamma * gamma_offsets
        weights = 1 / (means + by_gamma**2 / self.gamma_precisions)
        weighted = by_shared * weights[..., None]
        information = jnp.einsum("cbp,cbq->pq", weighted, by_shared) + jnp.diag(precisions)
        score = (weighted * residuals[..., None]).sum((0, 1))
        score -= precisions * (point.shared - auxiliary.shared)[first:]
        move = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(information), score)
        left = residuals - (by_shared * move).sum(-1)
        gammas = auxiliary.gammas + weights * left * by_gamma / self.gamma_precisions
        return Point(point.shared.at[first:].add(move).at[MU].max(0), gammas)

    def fit(self, start: Point, counts: Array, auxiliary: Point, mu_is_free: bool) -> Point:
        def step(_: int, point: Point) -> Point:
            return self.step(point, counts, auxiliary, mu_is_free)

        fitted: Point = jax.lax.fori_loop(0, STEPS, step, start)
        return fitted

    def background_fit(self) -> Point:
        centres = Point(jnp.zeros(len(self.names)).at[LUMI].set(1), jnp.ones(self.observed.shape))
        return self.fit(centres, self.observed, centres, False)

    def toy(self, truth: Point, key: Array) -> tuple[Array, Array, Point]:
        """Its q0, counts and auxiliary data."""
        keys = jax.random.split(key, 3)
        counts = jax.random.poisson(keys[0], self.expected(truth)[0]).astype(float)
        sigmas = np.maximum(self.precisions, 1) ** -0.5, self.gamma_precisions**-0.5
        auxiliary = Point(
            truth.shared + sigmas[0] * jax.random.normal(keys[1], truth.shared.shape),
            truth.gammas + sigmas[1] * jax.random.normal(keys[2], truth.gammas.shape),
        )
        held = self.fit(truth, counts, auxiliary, False)
        free = self.fit(held, counts, auxiliary, True)
        q0 = self.deviance(held, counts, auxiliary) - self.deviance(free, counts, auxiliary)
        return jnp.maximum(q0, 0), counts, auxiliary


def pyhf_q0(workspace: Any, model: Model, counts: Array, auxiliary: Point) -> float:
    import pyhf

    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
    peer = pyhf.Workspace(workspace).model()
    config = peer.config
    data = {name: [value] for name, value in zip(model.names, auxiliary.shared)}
    for (c, _), modifier in modifiers(workspace):
        if modifier["type"] == "staterror":
            data[modifier["name"]] = auxiliary.gammas[c]
    order = [channel["name"] for channel in workspace["channels"]]
    parts = [counts[order.index(name)] for name in config.channels]
    flat = np.concatenate(parts + [data[name] for name in config.auxdata_order])
    settings = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    return float(pyhf.infer.test_statistics.q0(0, flat, peer, *settings))


def check(workspace: Any, model: Model, toys: tuple[Array, Array, Point]) -> None:
    q0, counts, auxiliary = jax.device_get(toys)
    wanted = [
        pyhf_q0(workspace, model, counts[toy], Point(*(part[toy] for part in auxiliary)))
        for toy in range(len(q0))
    ]
    gap = np.abs(q0 - wanted).max()
    print(f"{len(q0)} toys, q0 up to {q0.max():.3g}, at most {gap:.2g} from pyhf's")
    sys.exit(not gap < 1e-2)


def main() -> None:
    workspace = json.loads(Path(sys.argv[1]).read_text())
    batch = int(float(sys.argv[2]))
    model = Model(workspace)
    truth = jax.jit(model.background_fit)()

    def toys(seed: Array) -> tuple[Array, Array, Point]:
        keys = jax.random.split(jax.random.key(seed), batch)
        return jax.vmap(lambda key: model.toy(truth, key))(keys)

    if sys.argv[3:] == ["check"]:
        check(workspace, model, jax.jit(toys)(1))
    count_extreme = jax.jit(lambda seed: (toys(seed)[0] >= 4).sum())
    count_extreme(0).block_until_ready()
    batches = 0
    start = time.perf_counter()
    while time.perf_counter() - start < 2:
        batches += 1
        count_extreme(batches).block_until_ready()
    print(batches * batch / (time.perf_counter() - start))


main()
