"""Tables with categories, names of rows and gaps, and predictions for new rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import shared_file

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "ID": np.arange(40) + 101,
        "name": [f"p{i}" for i in range(40)],
        "drug": RNG.choice(["None", "aspirin", "both"], 40),
        "sex": RNG.choice(["M", "F"], 40),
        "ward": RNG.choice([2, 10, 11], 40),
        "smoker": RNG.random(40) < 0.5,
        "age": RNG.normal(50, 9, 40).round(1),
    }
).eval("y = age / 10 + 2 * (drug == 'both') - (ward == 10) + sin(ID) / 10", engine="python")
FORMULA = "y ~ drug + sex + C(ward) + smoker + age"
COMMAND = "recover {} --target y --categorical ward --json"
WRITERS = {
    "t.csv": lambda table, name: table.to_csv(name, index=False),
    "t.txt": lambda table, name: table.to_csv(name, index=False, sep=";", decimal=",", na_rep="NA"),
    "t.xlsx": lambda table, name: table.to_excel(name, index=False),
    "t.parquet": lambda table, name: table.to_parquet(name),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_as_it_comes_is_fitted_and_predicted(meanwidth, name):
    gaps = TABLE.astype({"smoker": "boolean"})
    for row, column in enumerate(["drug", "age", "smoker", "y", "ward"]):
        gaps[column] = gaps[column].mask(gaps.index == row)
    WRITERS[name](gaps.assign(ID=gaps.ID.mask(gaps.index == 9)), name)
    new = gaps[gaps.sex.eq("F") | (gaps.index == 1)].drop(columns=["y", "ID"]).iloc[:, ::-1]
    WRITERS[name](new, f"new_{name}")
    assert "--drop-missing" in meanwidth(COMMAND.format(name), 2).err
    run = meanwidth(
        COMMAND.format(name) + f" --drop-missing --predict new_{name} --out-predictions p.csv"
    )
    for note in ("left out 5 of 40 rows", "'ID' only numbers", "'name' only names", "'ward=2'"):
        assert run.err.count(note) == 1
    names = ["drug=aspirin", "drug=both", "sex=M", "ward=10", "ward=11", "smoker", "age"]
    assert run.json["names"] == names
    expected = smf.ols(FORMULA, TABLE[5:]).fit().predict(TABLE.loc[new.index])
    expected = expected.mask(new.isna().any(axis=1))
    np.testing.assert_allclose(np.array(run.json["predictions"], float), expected, atol=1e-8)
    np.testing.assert_allclose(pd.read_csv("p.csv")["prediction"], expected, atol=1e-8)


def test_names_of_rows_match_y_and_gaps_in_y_drop_rows(meanwidth):
    TABLE[["name", "drug", "age"]].to_csv("A.csv", index=False)
    TABLE.assign(y=TABLE.y.mask(TABLE.index < 2))[["name", "y"]][::-1].to_csv("y.csv", index=False)
    fit = meanwidth("recover A.csv y.csv:y --drop-missing --json").json
    expected = smf.ols("y ~ 0 + drug + age", TABLE[2:]).fit().params
    np.testing.assert_allclose(fit["x"], expected, atol=1e-8)


def test_each_column_is_a_group_and_predictions_are_printed(meanwidth):
    TABLE.to_csv("t.csv", index=False)
    Path("new.csv").write_text("age,sex,drug,ward,smoker\n40,F, both ,10,TRUE\n")
    command = "recover t.csv --target y --categorical ward --set groupsparse:3 --predict new.csv"
    new = pd.DataFrame({"age": [40], "drug": "both", "ward": 10})
    expected = smf.ols("y ~ drug + C(ward) + age", TABLE).fit().predict(new)[0]
    assert meanwidth(command).out.split()[-2:] == ["Predictions", f"{expected:.6g}"]
    Path("new.csv").write_text("age,sex,drug,ward,smoker\n40,F,statin,10,TRUE\n")
    assert "new.csv: A has the category 'statin'" in meanwidth(command, 2).err


@pytest.mark.parametrize(
    "column",
    [
        ["high", *TABLE.age[1:]],
        [*TABLE.age[1:], "12 years"],
        [f"${age}" for age in TABLE.age],
        pd.date_range("2020", periods=40).strftime("%Y-%m-%d"),
        pd.date_range("2020", periods=4).repeat(10).strftime("%d/%m/%y"),
        pd.date_range("2020", periods=40).strftime("%b %d, %Y"),
    ],
    ids=lambda column: str(column[0]),
)
def test_stray_words_amounts_and_dates_are_no_categories(meanwidth, column):
    TABLE.assign(age=column).to_csv("t.csv", index=False)
    error = meanwidth("recover t.csv --target y --drop-missing", 2).err
    assert "column 'age'" in error and "is not a number" in error


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("files", ["t.csv --target survived", "A.csv y.csv", "A.csv bare.csv"])
def test_words_alone_give_a_logistic_fit(meanwidth, files, separator):
    table = TABLE[["drug", "sex"]].assign(survived=np.where(TABLE.smoker, "died", "survived"))
    table.to_csv("t.csv", index=False, sep=separator)
    table[["drug", "sex"]].to_csv("A.csv", index=False, sep=separator)
    table.survived.rename("fate").to_csv("y.csv", index=False)
    table.survived.to_csv("bare.csv", index=False, header=False)
    run = meanwidth(f"recover {files} --model logistic --predict t.csv --json", status=None)
    assert run.json["classes"] == ["died", "survived"] and "probability of 'survived'" in run.err
    expected = smf.logit("I(1 - smoker) ~ drug + sex", TABLE).fit(disp=False).predict()
    np.testing.assert_allclose(run.json["predictions"], expected, atol=1e-3)


def test_keep_takes_a_column_of_categories(meanwidth):
    TABLE.to_csv("t.csv", index=False)
    fit = meanwidth("recover t.csv --target y --set sparse:0,keep=Drug+age --json", None).json
    assert [fit["names"][j] for j in fit["support"]] == ["drug=aspirin", "drug=both", "age"]


def test_the_credit_data_as_shipped(meanwidth):
    path = shared_file("data/credit.csv")
    fit = meanwidth(f"recover {path} --target Balance --set sparse:4 --json").json
    # These are the best four in James, Witten, Hastie and Tibshirani (2013), table 6.1.
    assert [fit["names"][j] for j in fit["support"]] == ["Income", "Limit", "Cards", "Student=Yes"]


def test_stored_categories_keep_their_order_and_are_diagnosed(meanwidth):
    drug = pd.Categorical(TABLE.drug, ["both", "unused", "None", "aspirin"])
    TABLE[["age", "y"]].assign(drug=drug).to_parquet("t.parquet")
    fit = meanwidth("recover t.parquet --target y --json", None).json
    assert fit["names"] == ["age", "drug=None", "drug=aspirin"]
    diagnosis = meanwidth("diagnose t.parquet --drop y --set groupsparse:1 --json", 1).json
    assert diagnosis["shape"] == [40, 4]
