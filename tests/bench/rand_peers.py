"""What a Python user would run in place of gprand or gphist: rand_peers.py JOB ARGUMENT."""

import sys

import numpy as np


def main(job: str, argument: str) -> None:
    if job == "hist":
        print(np.histogram(np.fromfile(argument), 1200, (-6, 6))[0])
        return
    generator = np.random.default_rng(1)
    count = int(float(argument))
    if job == "binary":
        sys.stdout.buffer.write(generator.standard_normal(count).data)
    elif job == "poisson":
        sys.stdout.buffer.write(generator.poisson(37, count).data)
    else:
        import polars

        table = polars.DataFrame({"x": generator.standard_normal(count)})
        table.write_csv(sys.stdout.buffer, include_header=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
