import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import meanwidth as mw
from meanwidth import cli
from meanwidth.cli import demo
from meanwidth.files import writing

COMMANDS = ["demo", "recover", "plan", "predict", "rates", "diagnose", "study"]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "meanwidth", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"meanwidth {name}" in run.stdout for name in set(COMMANDS) - {"predict"})
    assert not re.search(r"\| +(numpy|scipy|numba|pandas|matplotlib)$", run.stderr, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS[1:])
def test_help_has_examples(meanwidth, command):
    assert f"  meanwidth {command} " in meanwidth(f"{command} --help").out


def test_a_pattern_reaches_the_command_whole_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("a.toml", "b.toml"):
        Path(name).touch()
    command = {"platform": "win32", "argv": ["meanwidth", "study", "~/*.toml"]}
    monkeypatch.setattr(cli, "sys", SimpleNamespace(**vars(sys) | command))
    with pytest.raises(SystemExit):
        cli.main()
    home = os.path.expanduser("~")
    assert f"{home}/*.toml is neither a file" in capsys.readouterr().err


def test_demo(meanwidth):
    out = meanwidth("demo").out
    assert re.search(r"risk +2913\.76", out)  # The best of all 252 subsets has this risk.
    # The photograph and the scanned object have norms of about 35 and 55.
    filled, scanned = map(float, re.findall(r"true error ([\d.]+)", out))
    assert filled < 5 and scanned < 3
    assert len(re.findall(r"estimated error +\d", out)) == 3
    assert Path("meanwidth-demo.html").read_text().count("<h1>") == 3


def test_demo_runs_where_it_cannot_write(meanwidth, monkeypatch):
    monkeypatch.setattr(writing, "_draft_beside", lambda target: target / "unwritable")
    for name in ("_inpainting", "_ptychography"):
        monkeypatch.setattr(demo, name, demo._diabetes)
    run = meanwidth("demo")
    assert "--report" in run.err
    assert "Diabetes" in run.out
    assert not list(Path().iterdir())


def test_plan_and_predict_agree_with_the_library(meanwidth):
    x0 = np.r_[np.ones(50), np.zeros(950)] / np.sqrt(50)
    expected = mw.plan(mw.L1Ball(), x0, sigma=0.1, error=0.2, method="formula").n
    setting = "--set l1 --dim 1000 --nonzeros 50 --sigma 0.1 --method formula"
    n = meanwidth(f"plan {setting} --error 0.2 --json").json["n"]
    assert n == pytest.approx(expected, rel=0.02)
    assert f"n = {n}" in meanwidth(f"plan {setting} --error 0.2 --plot p.png --report p.html").out
    assert Image.open("p.png").width > 500
    prediction = meanwidth(f"predict {setting} --n {n} --json").json
    assert (prediction["error"], prediction["kind"]) == (pytest.approx(0.2, 0.03), "prediction")


def test_plan_for_a_signal_and_a_covariance_in_files(meanwidth):
    x0, covariance = np.r_[1.0, -2, np.zeros(18)], np.diag(np.linspace(1, 2, 20))
    np.savetxt("x0.csv", x0)
    np.save("cov.npy", covariance)
    command = "plan --set l1:3 --x0 x0.csv --design cov.npy --sigma 1 --error 0.3 --json"
    expected = mw.plan(mw.L1Ball(3), x0, sigma=1, error=0.3, design=covariance)
    assert meanwidth(command).json["n"] == expected.n


def test_predict_for_a_wide_pilot_in_a_file(meanwidth):
    np.savetxt("pilot.csv", np.random.default_rng(0).standard_normal((8, 20)), delimiter=",")
    command = "predict --set l1 --dim 20 --nonzeros 2 --n 40 --sigma 0.1 --design pilot.csv"
    prediction = meanwidth(f"{command} --trials 10 --json").json
    assert prediction["design"] == "pilot of 8 rows"
    assert 0.02 < prediction["error"] < 0.2


def test_plan_honours_a_probability_with_noise(meanwidth):
    command = "plan --dim 20 --sigma 1 --error 0.5"
    assert meanwidth(f"{command} --json").json["n"] == 100
    out = meanwidth(f"{command} --probability 0.95 --plot p.png").out
    n = mw.plan(None, np.ones(20), sigma=1, error=0.5, probability=0.95).n
    assert f"n = {n} measurements for an error below 0.5 with probability 0.95" in out


def test_plan_for_patients_and_predict_for_photons(meanwidth):
    plan = meanwidth("plan --model logistic --dim 3 --error 0.4 --trials 30 --json").json
    assert (plan["sigma"], plan["n"]) == (None, pytest.approx(130, rel=0.5))
    command = "predict --set nonnegative --dim 3 --signal-norm 30 --n 50 --design binary:0.5"
    assert re.search("noise +poisson", meanwidth(f"{command} --noise poisson --trials 5").out)


def test_rates_say_what_kind_each_number_is(meanwidth):
    command = "rates --set l1:1 --dim 1000 --n 200 --sigma 1"
    rates = meanwidth(f"{command} --json").json
    assert rates["s_star"] == mw.rates(mw.L1Ball(1), d=1000, n=200, sigma=1).s_star
    assert (rates["kinds"]["rate"], rates["kinds"]["error_bound"]) == ("rate", "bound")
    assert "never error bars" in meanwidth(f"{command} --report r.html").out


def test_an_infinite_rate_is_still_json(meanwidth):
    rates = meanwidth("rates --set sparse:100 --dim 1e9 --n 5 --sigma 1 --json").json
    assert (rates["d"], float(rates["r_star"])) == (10**9, np.inf)


def test_diagnose_doubts_signs_in_the_phase_model(meanwidth):
    gaussian = np.random.default_rng(0).standard_normal((400, 20))
    np.save("A.npy", gaussian)
    assert "kappa0" in meanwidth("diagnose A.npy --report d.html").out
    np.savetxt("signs.csv", np.sign(gaussian), delimiter=";")
    assert meanwidth("diagnose signs.csv --model phase --json", 1).json["doubts"]


SPEC = 'set = "l1"\nd = 30\ns = 2\nn = [20, 40, 80, 160]\nsigma = 0.1\ntrials = 3\n'


def test_study(meanwidth):
    Path("rates.toml").write_text(SPEC)
    command = "study rates.toml --out results/ --n-jobs 1"
    assert "12 trials" in meanwidth(f"{command} --report results/report.html").out
    assert len(pd.read_csv("results/trials.csv")) == 12
    assert [cell["n"] for cell in meanwidth(f"{command} --json").json["cells"]] == [20, 40, 80, 160]


def test_the_bundled_studies_are_listed(meanwidth):
    assert re.search(r"^l1-linear +\w", meanwidth("study --list").out, re.MULTILINE)


@pytest.mark.parametrize("command", ["study l1-linear", "rates --dim 9 --n 9 --sigma 1"])
def test_ctrl_c_gives_status_130(meanwidth, monkeypatch, command):
    monkeypatch.setattr(mw, command.split()[0], mock.Mock(side_effect=KeyboardInterrupt))
    assert not meanwidth(command, 130).out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("plan --set l1 --dim 10 --nonzeros 50", "--nonzeros"),
        ("plan --set l1 --dim 10", "--nonzeros is needed"),
        ("plan --set l1 --nonzeros 5", "--dim"),
        ("plan --set l1 --dim 100 --nonzeros 5 --sigma 1", "error"),
        ("plan --set l1 --dim 1e13 --nonzeros 5", "memory"),
        ("plan --set l1 --dim 10 --nonzeros 2 --plot p.doc", ".png"),
        ("rates --set l1:1 --dim 10 --n 0 --sigma 1", "--n"),
        ("rates --set l1:1 --dim 10 --n 5 --sigma 1 --model phase", "signal_norm"),
        ("diagnose gone.npy", "gone.npy"),
        ("study", "--list"),
        ("study gone.toml", "gone.toml"),
        ("study bad.toml", "trails"),
        ("study bad.toml --report bad.toml", "is an input"),
        ("demo --report gone/demo.html", "does not exist"),
    ],
)
def test_a_mistake_gives_status_2_and_its_cause(meanwidth, command, message):
    Path("bad.toml").write_text(SPEC.replace("trials", "trails"))
    assert message in meanwidth(command, 2).err
