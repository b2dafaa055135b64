"""`python -m benchmarks [SUITE [TEXT]]` prints the table, or the rows whose names hold TEXT."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import print_table


def main(suite="*", text=""):
    files = sorted(Path(__file__).parent.glob(f"speed_{suite}.py"))
    suites = (import_module(f"benchmarks.{file.stem}").BENCHMARKS for file in files)
    print_table((benchmark for each in suites for benchmark in each), text)


main(*sys.argv[1:])
