"""`python -m benchmarks [SUITE [TEXT]]` prints the table, or the rows whose names hold TEXT."""

import sys
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.harness import run


def main(suite="*", text=""):
    warnings.simplefilter("ignore")
    print("| Problem | Ours, ms | Fastest peer | Peer, ms | Ratio | Worst seed | Target | Note |")
    print("|---|--:|---|--:|--:|--:|--:|---|")
    for file in sorted(Path(__file__).parent.glob(f"speed_{suite}.py")):
        for benchmark in import_module(f"benchmarks.{file.stem}").BENCHMARKS:
            if text in benchmark.name:
                try:
                    print(run(benchmark), flush=True)
                except FileNotFoundError as missing:
                    print(f"Skipped {benchmark.name}: {missing}", file=sys.stderr)


main(*sys.argv[1:])
