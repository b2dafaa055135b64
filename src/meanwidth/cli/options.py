"""What the commands share: their options' values, help text and exit statuses."""

import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Shells report Ctrl-C with the status 130.
NOT_OK, BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 1, 2, 3, 130

# "\b" keeps the lines of a paragraph of help as they are.
SETS_HELP = """\b
Sets. Leave a size out, as in --set l1, to have it chosen:
  sparse:10[,nonnegative][,keep=age+sex]    at most 10 nonzeros, besides those kept
  l1:2.5[,nonnegative][,weights=FILE]       l1 norm at most 2.5
  l1:penalty=0.1                            any ball: minimise risk / 2 + 0.1 * norm
  l2:2.5                                    Euclidean norm at most 2.5
  box:0,1                                   lower and upper bounds: numbers, inf or FILEs
  nonnegative                               no negative entry
  simplex[:1]                               no negative entry, and this total
  support:FILE[,nonnegative]                zero wherever the mask is zero
  groupball:2.5,groups=FILE                 group norms sum to at most 2.5
  groupsparse:3,groups=FILE                 at most 3 groups; groups=5 makes runs of five
  groupsparse:3, groupball:2.5              each column of a table is a group
  nuclear:2.5,shape=20x30                   singular values sum to at most 2.5
  lowrank:2,shape=20x30                     rank at most 2
  tv:2.5,shape=20x30                        total variation at most 2.5
  transformed:l1:2.5,W=FILE[,shape=20x30]   W @ x lies in the inner set
  'tv,shape=20x30 & box:0,1'                in both sets; one size may be left out
  none                                      the whole space
"""

FILES_HELP = """\b
Files: .npy .npz .mat .h5 .mtx; tables .csv .tsv .txt .xlsx .parquet; pictures .png .tif
  data.mat:A   table.csv:weight   book.xlsx:Sheet2    a variable, a column, a sheet
  'frames/*.png'                                      a stack, in numerical order
"""


class Asked(SimpleNamespace):
    """The value of each argument and option of one command."""

    def only(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    @property
    def outputs(self) -> list[Path]:
        """The files to write, which are the only values that are paths."""
        return [value for value in vars(self).values() if isinstance(value, Path)]


def say(kind: str, message: str) -> None:
    """Write a note, a warning or an error on standard error."""
    print(f"{kind}: {message}", file=sys.stderr)
