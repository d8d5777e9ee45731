"""usage: reading_peers.py polars|duckdb|pyarrow FILE...

Prints the median of the column "latency" in gzipped CSV files.
"""

import sys
from concurrent.futures import ThreadPoolExecutor


def with_polars(paths: list[str]) -> float:
    import polars

    return polars.scan_csv(paths).select(polars.col("latency").median()).collect().item()


def with_duckdb(paths: list[str]) -> float:
    import duckdb

    duckdb.execute("set enable_progress_bar = false")
    return duckdb.execute("select median(latency) from read_csv(?)", [paths]).fetchall()[0][0]


def with_pyarrow(paths: list[str]) -> float:
    import pyarrow
    import pyarrow.compute
    import pyarrow.csv

    options = pyarrow.csv.ConvertOptions(include_columns=["latency"])
    with ThreadPoolExecutor() as pool:
        tables = pool.map(lambda path: pyarrow.csv.read_csv(path, convert_options=options), paths)
    return pyarrow.compute.quantile(pyarrow.concat_tables(tables)["latency"], 0.5)[0].as_py()


if __name__ == "__main__":
    peers = {"polars": with_polars, "duckdb": with_duckdb, "pyarrow": with_pyarrow}
    print(peers[sys.argv[1]](sys.argv[2:]))
