"""`python -m benchmarks.subset_prediction`: how well a cross-validated count predicts new rows."""

import warnings

import numpy as np

import meanwidth as mw
from benchmarks.speed_selection import abess_cv, real

SPLITS = 100
TABLES = {
    "Riboflavin": real("riboflavin"),
    "Gasoline": real("gasoline"),
    "Leukemia": real("leukemia"),
    "Diabetes, 64 columns": real("diabetes", "X64"),
}


def errors(A, y, fresh_A, fresh_y):
    fits = (mw.recover(A, y, mw.Sparse(), intercept=True), abess_cv(A).fit(A, y))
    return [np.mean((fresh_y - fit.predict(fresh_A)) ** 2) for fit in fits]


def main():
    warnings.simplefilter("ignore", mw.RecoveryWarning)
    print("| Table | `Sparse()` | abess |\n|---|--:|--:|")
    for name, split in TABLES.items():
        table = np.array([errors(*split(seed)) for seed in range(SPLITS)])
        cells = zip(table.mean(axis=0), table.std(axis=0) / SPLITS**0.5, strict=True)
        print(f"| {name} |", *(f"{mean:.4g} ± {error:.2g} |" for mean, error in cells), flush=True)


if __name__ == "__main__":
    main()
