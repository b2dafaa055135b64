"""`python -m benchmarks [SUITE [TEXT]]` prints the table, or the rows whose names hold TEXT."""

import sys
import warnings
from contextlib import redirect_stdout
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
                    with redirect_stdout(None):  # some peers narrate their work
                        row = run(benchmark)
                    print(row, flush=True)
                except FileNotFoundError as missing:
                    print(f"Skipped {benchmark.name}: {missing}", file=sys.stderr)


main(*sys.argv[1:])
