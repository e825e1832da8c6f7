"""A trace fills 500 nodes, under MindCluster and under HAMi. Give the path of a CSV trace, or one is generated."""

import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from random import Random

import allocator
from allocator.readers.trace import read_trace
from allocator.whatif.replay.run import replay
from benchmarks.generate import generate
from dashboard.cli.progress import reporting

BUDGET = 30  # seconds
JOBS = 8152
WEIGHTS = {0: 13, 0.1: 5, 0.25: 8, 0.5: 14, 0.8: 10, 1: 48, 2: 1, 4: 0.5, 8: 0.5}  # by chips


def generated() -> bytes:
    random = Random(1)
    rows = [
        f"{chips},{random.choice((2, 4, 8, 12, 16))},{random.choice((8, 16, 32, 64))}Gi"
        for chips in random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=JOBS)
    ]
    return "\n".join(("chips,cpu,memory", *rows)).encode()


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path)
    parser.add_argument("--nodes", type=int, default=500)
    options = parser.parse_args()
    data, slowest = options.trace.read_bytes() if options.trace else generated(), 0.0
    for scheduler in ("MindCluster", "HAMi"):
        objects = generate(options.nodes, hami=scheduler == "HAMi", used=0).objects()
        started, cpu = time.perf_counter(), time.process_time()
        with reporting(scheduler) as progress:
            result = replay(allocator.read_cluster(objects), read_trace(data, "trace"), True, progress).as_dict()
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        slowest = max(slowest, seconds)
        print(
            f"{scheduler}: {result['placed']:,} of {result['jobs']:,} jobs take {result['allocated_percent']}% of "
            f"{options.nodes:,} nodes in {seconds:.1f} s ({cpu:.1f} s of CPU; budget {BUDGET} s)"
        )
    return int(slowest > BUDGET)


if __name__ == "__main__":
    sys.exit(main())
