"""Print the speed table: ``python -m benchmarks.speed [AREA ...]``.

OpenBLAS reads its settings at start-up, and they help some peers and hinder others. So where any
is set, the areas whose peers use it run both ways, and each peer keeps its better time.
"""

import argparse
import dataclasses
import os
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

from benchmarks import speed
from benchmarks.limit import peak_flop_rate

AREAS = [area.name for area in pkgutil.iter_modules(speed.__path__) if area.name[0] != "_"]
USE_OPENBLAS = {"bags", "fisher", "search"}


def measure_in_new_process(area, environment):
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(speed.measure, area).result()


def best_rows(area):
    given = dict(os.environ)
    plain = {key: value for key, value in given.items() if not key.startswith("OPENBLAS_")}
    environments = [given, plain] if area in USE_OPENBLAS and plain != given else [given]
    for runs in zip(*(measure_in_new_process(area, each) for each in environments), strict=True):
        yield dataclasses.replace(
            runs[0],
            peer_seconds=min(run.peer_seconds for run in runs),
            seconds=min(run.seconds for run in runs),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", default=AREAS, help=", ".join(AREAS))
    areas, limit = parser.parse_args().areas, peak_flop_rate()
    print(f"Multiply-add limit: {limit / 1e9:.0f} GFLOP/s on all cores\n")
    print("| Work | Peer | Peer's time | Ours | Ratio | Target | Share of limit | Note |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | --- |")
    for area in areas:
        for row in best_rows(area):
            share = f"{row.flop / row.seconds / limit:.0%}" if row.flop else ""
            target = f"{row.target:g}x" + (" (missed)" if row.ratio < row.target else "")
            print(
                f"| {row.work} | {row.peer} | {row.peer_seconds:.3g} s | {row.seconds:.3g} s "
                f"| {row.ratio:.1f}x | {target} | {share} | {row.note} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
