"""`meanwidth study`."""

from pathlib import Path

import meanwidth as mw
from meanwidth.cli.options import Asked, say
from meanwidth.cli.output import deliver
from meanwidth.cli.workspace import Workspace
from meanwidth.studies.spec import bundled_studies


def study(asked: Asked) -> None:
    if asked.list:
        titles = bundled_studies()
        for name, title in titles.items():
            print(name.ljust(max(map(len, titles)) + 1), title)
        return
    if asked.spec is None:
        raise ValueError("give a TOML file, or one of the bundled studies that --list names")
    if asked.report and asked.out and asked.report.resolve().parent == Path(asked.out).resolve():
        Path(asked.out).mkdir(parents=True, exist_ok=True)
    Workspace(asked).source(asked.spec)
    try:
        table = mw.study(asked.spec, **asked.only("out", "scheduler", "n_jobs"))
    except KeyboardInterrupt:
        resumed = "run the same command to resume"
        say("interrupted", resumed if asked.out else "pass --out to keep finished trials")
        raise
    if asked.out is not None:
        say("wrote", asked.out)
    deliver(mw.summarise_study(table), asked, {"spec": asked.spec})
