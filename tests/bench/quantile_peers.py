"""usage: quantile_peers.py polars|duckdb FILE

Prints the quartiles of a file of numbers, one a line.
"""

import sys

PROBABILITIES = [0.25, 0.5, 0.75]


def with_polars(path: str) -> list[float]:
    import polars

    source = sys.stdin.buffer if path == "-" else path
    column = polars.read_csv(source, has_header=False, schema={"x": polars.Float64})
    wanted = [polars.col("x").quantile(p, "linear").alias(str(p)) for p in PROBABILITIES]
    return list(column.select(wanted).row(0))


def with_duckdb(path: str) -> list[float]:
    import duckdb

    query = (
        "select quantile_cont(x, ?) from"
        " read_csv(?, header = false, auto_detect = false, columns = {'x': 'double'})"
    )
    duckdb.execute("set enable_progress_bar = false")
    rows = duckdb.execute(query, [PROBABILITIES, "/dev/stdin" if path == "-" else path]).fetchall()
    return list(rows[0][0])


if __name__ == "__main__":
    print(*{"polars": with_polars, "duckdb": with_duckdb}[sys.argv[1]](sys.argv[2]), sep="\n")
