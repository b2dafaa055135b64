"""Each command's options and help. Its work is in another module, which is loaded only to run."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from meanwidth import __version__
from meanwidth.cli.options import FILES_HELP, INTERRUPTED, SETS_HELP, Asked


def _examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  meanwidth {command}" for command in commands)


app = click.Group(
    help="""Recover a structured signal from few linear or phaseless measurements, and plan how
    many to take.

    Exit status: 0 ok, 1 computed but not ok, 2 bad input.""",
    epilog=_examples(
        "demo",
        "recover A.npy y.npy --set sparse:10 --model phase --out x.npy --report fit.html",
        "recover table.csv --target lpsa --drop id --set sparse:2 --json",
        "plan --set l1 --dim 1000 --nonzeros 50 --sigma 0.1 --error 0.2",
        "rates --set l1:1 --dim 1000 --n 200 --sigma 1",
        "diagnose A.npy",
        "study rates.toml --out results/",
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(__version__, message="meanwidth %(version)s")(app)


def _command(place: str, description: str, *parts: click.Parameter | str) -> None:
    """Declare the function `module.command`, with its parameters and last paragraphs of help."""
    module, name = place.split(".")

    def run(**given: Any) -> None:
        try:
            getattr(import_module(f"meanwidth.cli.{module}"), name)(Asked(**given))
        except KeyboardInterrupt:
            raise SystemExit(INTERRUPTED) from None

    parameters = [part for part in parts if not isinstance(part, str)]
    epilog = "\n\n".join(part for part in parts if isinstance(part, str))
    app.command(name, help=description, params=parameters, epilog=epilog)(run)


def _option(names: str, description: str, metavar: str | None = None, **more: Any) -> click.Option:
    """A second word in `names` is the name under which the value is passed on."""
    return click.Option(names.split(), help=description, metavar=metavar, show_default=True, **more)


def _flag(names: str, description: str, **more: Any) -> click.Option:
    return _option(names, description, is_flag=True, **more)


def _number(name: str, description: str, metavar: str | None = None, **more: Any) -> click.Option:
    """Counts are numbers too, so that they can be written 1e9."""
    return _option(name, description, metavar, type=float, **more)


def _output(name: str, description: str) -> click.Option:
    return _option(name, description, "FILE", type=Path)


def _columns(name: str, description: str) -> click.Option:
    return _option(name, description, "NAME[,NAME]", multiple=True)


_SET = _option("--set within", "The set that holds the signal; see below.", "SET", default="none")
_MODEL = _option(
    "--model", "How y depends on Ax.", "linear|phase|logistic|loglinear", default="linear"
)
_SQUARED_MODEL = _option("--model", "y = Ax, or y = |Ax|^2.", "linear|phase", default="linear")
_NOISE = _option("--noise", "The kind of noise in y.", "gaussian|poisson|robust")
_SIGMA = _number("--sigma", "The noise level; 0 if exact.")
_N = _number("--n", "The number of measurements.", "COUNT", required=True)
_SIGNAL_NORM = _number("--signal-norm", "The signal's Euclidean norm.")
_SEED = _option("--seed", "The same seed gives the same answer.", default=0)
_TRANSPOSE = _flag("--transpose", "The file has one column per measurement.")
_PLOT = _output("--plot", "Save the plot as .png, .svg or .pdf.")
_TABLE = (
    _columns("--drop", "Leave these columns of a table out of the fit."),
    _flag("--header/--no-header", "Whether A has a row of names, if unclear.", default=None),
    _option("--decimal", "The decimal mark of tables, if that is unclear.", ".|,"),
    _option("--encoding", "Of text files, if not Unicode or cp1252.", "NAME"),
)
_RESULT = (
    _output("--report", "Write a self-contained HTML report."),
    _flag("--json", "Print the result as one JSON object."),
)
_EXPERIMENT = (
    _SET,
    _number("--dim", "The number of entries of the signal.", "COUNT"),
    _number("--nonzeros", "The signal's nonzero entries, groups or rank.", "COUNT"),
    _SIGNAL_NORM,
    _option("--dtype", "The field of that signal.", "float|complex", default="float"),
    _option("--x0", "A plausible signal, in place of --dim and --nonzeros.", "FILE"),
    _number("--sigma", "The noise level. Without it, data are exact or plain counts."),
    _MODEL,
    _NOISE,
    _option(
        "--design",
        "gaussian, rademacher, uniform, laplace, student:3, binary:0.5, correlated:0.9, or the "
        "file of a covariance matrix or of a pilot matrix.",
        "NAME|FILE",
        default="gaussian",
    ),
    _option("--method", "How to find the answer.", "auto|formula|simulation", default="auto"),
    _option("--trials", "The fits in a simulation, at most 100,000.", type=int),
    _SEED,
    *_RESULT,
    "Without --x0 the signal has --nonzeros entries of equal size. Its norm is --signal-norm, or "
    "else 1, or whatever puts it on the boundary of a ball whose radius is given. A size that "
    "--set leaves out is chosen from the data, as recover --sigma chooses it.",
    SETS_HELP,
)

_command(
    "recover.recover",
    """Find the x in a set that best explains the measurements.

    A is a matrix with one row per measurement, or a scan. Y holds the measurements, unless
    --target names them. Ctrl-C ends the search, and saves the best point so far as "stopped".

    Exit status: 0 ok, 1 stopped or in doubt, 2 bad input.""",
    click.Argument(["first"], metavar="A"),
    click.Argument(["second"], metavar="[Y]", required=False),
    _SET,
    _MODEL,
    _NOISE,
    _SIGMA,
    _option("--dtype", "The field of x.", "float|complex"),
    _flag("--intercept/--no-intercept", "Fit an offset. Implied by --target.", default=None),
    _flag("--standardize", "The set bounds coefficients of unit-variance columns."),
    _option("--sample-weight", "A weight for each measurement.", "FILE|COLUMN"),
    _option("--ridge", "Add R * |x|^2 to the risk.", "R|auto", default="0"),
    _option("--cv", "Folds; rows with one label stay together.", "K|ordered|FILE|COLUMN"),
    _option("--start", "A signal to search from.", "FILE"),
    _flag("--certify", "Search for a proof of optimality."),
    _number("--tol", "Ask for a proof to this relative gap."),
    _number("--time-limit", "Stop at the best point so far.", "SECONDS"),
    _SEED,
    _option("--target", "The column of A that is y.", "NAME"),
    *_TABLE,
    _columns("--categorical", "These columns hold categories."),
    _flag("--drop-missing", "Leave out the rows that have a missing value."),
    _TRANSPOSE,
    _flag("--amplitudes", "y holds |Ax|; it is squared before the fit."),
    _option("--masks", "In place of A: the FFT of each mask * x.", "FILE"),
    _option("--padded-shape", "The size of that FFT.", "128x128"),
    _flag("--centered", "Zero frequency is in the middle."),
    _flag("--stack-last", "The last axis counts the masks, as in MATLAB."),
    _option("--probe", "A scan's first probe.", "FILE"),
    _option("--modes", "How many modes its probe has.", type=int),
    _number("--focus", "Near-field CXI: from focus to sample, or inf.", "METRES"),
    _option("--shape", "The shape of x, row by row.", "64x64"),
    _output("--out", "Save x as .npy, .mat, .csv, .png or .tif."),
    _output("--out-probe", "Save a scan's refined probe likewise."),
    _option("--predict", "Give the expected y for these new rows.", "FILE"),
    _output("--out-predictions", "Save those as .csv."),
    *_RESULT,
    SETS_HELP,
    FILES_HELP,
    _examples(
        "recover A.npy y.npy --set sparse:10 --model phase --out x.npy --report fit.html",
        "recover table.csv --target lpsa --drop id --set sparse:2 --json",
        "recover credit.csv --target Balance --set groupsparse --predict new.csv",
        "recover data.mat:A data.mat:y --set l1 --sigma 0 --out x.mat",
        "recover --masks masks.npy frames.tif --model phase --centered --out x.png",
        "recover scan.cxi --out x.npy --report fit.html",
    ),
)
_command(
    "complete.complete",
    """Fill the gaps in a table from a matrix of low rank.

    TABLE has empty cells, or is an array with NaN. A size that --set leaves out is chosen.

    Exit status: 0 ok, 1 stopped or in doubt, 2 bad input.""",
    click.Argument(["table"]),
    _option("--set within", "The set.", "lowrank[:3]|nuclear[:2.5]", default="lowrank"),
    _SIGMA,
    _SEED,
    *_TABLE,
    _output("--out", "Save the table with its gaps filled."),
    *_RESULT,
    FILES_HELP,
    _examples(
        "complete table.csv --set lowrank:3 --out filled.csv",
        "complete ratings.npy --set nuclear --out filled.npy",
    ),
)
_command(
    "planning.plan",
    "Say how many measurements a signal needs.",
    _number("--error", "The error to reach, which is needed with noise."),
    _number(
        "--probability",
        "The chance of reaching --error, which is otherwise a root mean square. Without --error, "
        "the chance of exact recovery: 0.95 by default.",
    ),
    *_EXPERIMENT,
    _PLOT,
    _examples(
        "plan --set l1 --dim 1000 --nonzeros 50 --sigma 0.1 --error 0.2",
        "plan --model logistic --dim 10 --signal-norm 2 --error 0.5 --probability 0.9",
        "plan --set sparse --x0 signal.npy --probability 0.99 --report plan.html",
    ),
)
_command(
    "planning.predict",
    "Say what error to expect from n measurements.",
    _N,
    *_EXPERIMENT,
    _examples("predict --set l1 --dim 1000 --nonzeros 50 --n 400 --sigma 0.1"),
)
_command(
    "planning.rates",
    "Give the worst-case rates and bounds of the error.",
    _number("--dim", "The number of entries of the signal.", "COUNT", required=True),
    _N,
    _number("--sigma", "The noise level; 0 if exact.", required=True),
    _SET,
    _SQUARED_MODEL,
    _SIGNAL_NORM,
    _number("--q", "The unknown constant of the fixed points.", default=1),
    _flag("--log-factor/--no-log-factor", "The sqrt(log n) of the phase model.", default=True),
    _number("--confidence", "Of the upper bound.", default=0.95),
    _SEED,
    _PLOT,
    *_RESULT,
    SETS_HELP,
    _examples(
        "rates --set l1:1 --dim 1000 --n 200 --sigma 1",
        "rates --set sparse:10 --dim 1e9 --n 5000 --sigma 1 --model phase --signal-norm 1",
    ),
)
_command(
    "planning.diagnose",
    """Test whether a matrix meets the assumptions of the theory.

    A has one row per measurement. Exit status: 0 ok, 1 in doubt, 2 bad input.""",
    click.Argument(["matrix"], metavar="A"),
    _SET,
    _SQUARED_MODEL,
    _number("--radius", "The largest error to bound processes over.", default=1),
    _number("--sigma", "The noise level; 0 if exact.", default=1),
    _SEED,
    *_TABLE,
    _TRANSPOSE,
    *_RESULT,
    SETS_HELP,
    FILES_HELP,
    _examples("diagnose A.npy", "diagnose A.npy --model phase --set sparse:10"),
)
_command(
    "study.study",
    """Run a Monte Carlo sweep, and set its results beside the theory.

    SPEC is a TOML file, or the name of a bundled study.

    Exit status: 0 ok, 1 a trial failed, 2 bad input, 130 interrupted.""",
    click.Argument(["spec"], required=False),
    _option("--out", "Keep the rows here; a rerun resumes.", "FOLDER"),
    _option("--scheduler", "Run on this Dask cluster.", "ADDRESS"),
    _option("--n-jobs", "Local cores to use; all by default.", type=int),
    *_RESULT,
    _flag("--list", "List the bundled studies."),
    _examples(
        "study rates.toml --out results/",
        "study rates.toml --out results/ --scheduler tcp://127.0.0.1:8786 --report study.html",
        "study --list",
    ),
)
_command(
    "demo.demo",
    "Fit real data, fill in a photograph and solve a scan.",
    _output("--report", "Write the report here, and not to meanwidth-demo.html."),
)
