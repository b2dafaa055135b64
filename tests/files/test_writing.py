import csv
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from PIL import Image

import meanwidth as mw
from meanwidth.files.arrays import read_array
from meanwidth.files.estimates import save_estimate
from meanwidth.files.writing import atomic_file

X = np.array([[1 / 3, 0, -2e-30], [0.5, 4, -1]])
FIT = mw.Fit(X, 0.0, None, 0.0, 0.0, "stopped", (), "linear", np.zeros(1))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "x"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("x", [X, X.ravel(), X * (1 - 2j)], ids=["matrix", "vector", "complex"])
@pytest.mark.parametrize("name", ["x.npy", "x.csv", "x.mat:x"])
def test_an_estimate_reads_back_exactly(tmp_path, name, x):
    save_estimate(replace(FIT, x=x), tmp_path / name.partition(":")[0])
    np.testing.assert_array_equal(np.squeeze(read_array(str(tmp_path / name))), x)


def test_a_matlab_file_carries_the_status(tmp_path):
    save_estimate(FIT, tmp_path / "x.mat")
    assert scipy.io.loadmat(tmp_path / "x.mat")["status"] == ["stopped"]


def test_pictures(tmp_path):
    save_estimate(FIT, tmp_path / "x.tif")
    np.testing.assert_allclose(read_array(str(tmp_path / "x.tif")), X, rtol=1e-7)
    with pytest.warns(UserWarning, match=r"from -1 \(black\) to 4 \(white\)"):
        save_estimate(FIT, tmp_path / "x.png")
    levels = np.asarray(Image.open(tmp_path / "x.png"))
    np.testing.assert_allclose(levels / 65535 * 5 - 1, X, atol=1e-4)


def test_a_picture_from_intensities_is_never_its_negative(tmp_path):
    with pytest.warns(UserWarning, match="shows -x from 0"):
        save_estimate(replace(FIT, x=-np.eye(2), model="phase"), tmp_path / "x.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "x.png"), 65535 * np.eye(2))


def test_names_cannot_become_formulas(tmp_path):
    names = ("=1+1", "+a", "-a", "@SUM(A1)", "\t=2", 'a;=3,"b')
    fit = replace(FIT, x=X.ravel(), names=names, intercept=2.0, request={"intercept": True})
    save_estimate(fit, tmp_path / "x.csv")
    rows = list(csv.reader((tmp_path / "x.csv").read_text().splitlines()))
    assert [row[0] for row in rows[1:-1]] == [f"'{name}" for name in names[:-1]] + [names[-1]]
    assert [float(row[1]) for row in rows[1:]] == [*X.flat, 2]
