"""One core against two, for docs/studies.md: `python -m benchmarks.study_scaling [trials]`."""

import subprocess
import sys
import time

SPEC = {"set": "l1", "d": 1000, "s": 20, "n": [200, 400], "sigma": [0.1, 1]}


def seconds(trials, n_jobs):
    """From the start of Python to its end, so that starting the workers counts."""
    code = f"import meanwidth as mw; mw.study({SPEC | {'trials': trials}}, n_jobs={n_jobs})"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 1200
    one, two = seconds(trials, 1), seconds(trials, 2)
    print(f"{4 * trials} trials: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}x")
