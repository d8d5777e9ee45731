"""What a Python user would run in place of gprand or gphist: rand_peers.py JOB ARGUMENT."""

import math
import sys
import timeit
from collections.abc import Callable

import numpy as np


class Density:
    def pdf(self, x: float) -> float:
        return x * x * math.exp(-x)


def time_law(law: str, count: int) -> float:
    """The seconds for so many draws, without imports, with the parameters of rand.sh."""
    from scipy import stats
    from scipy.stats import sampling

    generator = np.random.default_rng(1)
    draws: dict[str, Callable[[], object]] = {
        "pdf": lambda: sampling.NumericalInversePolynomial(
            Density(), center=2, domain=(0, 20), random_state=generator
        ).rvs(count),
        "truncnormal": lambda: stats.truncnorm.rvs(-1, 2, size=count, random_state=generator),
        "triangular": lambda: generator.triangular(0, 1, 3, count),
        "f": lambda: generator.f(3, 7.5, count),
        "vonmises": lambda: generator.vonmises(1, 4, count),
        "hypergeometric": lambda: generator.hypergeometric(300, 200, 90, count),
        "sphere": lambda: stats.uniform_direction.rvs(3, count, random_state=generator),
        "dirichlet": lambda: generator.dirichlet([0.5, 2, 4.5], count),
        "multinomial": lambda: generator.multinomial(50, [0.1, 0.6, 0.3], count),
    }
    return timeit.timeit(draws[law], number=1)


def main(job: str, argument: str) -> None:
    if job == "hist":
        print(np.histogram(np.fromfile(argument), 1200, (-6, 6))[0])
        return
    if job == "hist2d":
        points = np.fromfile(argument).reshape(-1, 2)
        print(np.histogram2d(points[:, 0], points[:, 1], 300, ((-6, 6), (-6, 6)))[0])
        return
    if job == "weighted":
        values, weights = np.fromfile(argument).reshape(-1, 2).T
        print(np.histogram(values, 1200, (-6, 6), weights=weights)[0])
        print(np.sqrt(np.histogram(values, 1200, (-6, 6), weights=weights**2)[0]))
        return
    generator = np.random.default_rng(1)
    count = int(float(argument))
    if job == "binary":
        sys.stdout.buffer.write(generator.standard_normal(count).data)
    elif job == "poisson":
        sys.stdout.buffer.write(generator.poisson(37, count).data)
    elif job != "text":
        print(time_law(job, count))
    else:
        import polars

        table = polars.DataFrame({"x": generator.standard_normal(count)})
        table.write_csv(sys.stdout.buffer, include_header=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
