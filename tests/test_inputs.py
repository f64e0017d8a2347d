import numpy as np
import pandas as pd
import pytest

from fastrates import inputs


@pytest.mark.parametrize(
    "values",
    [[1, 2], pd.Series([1, 2], index=[7, 3]), pd.DataFrame({"a": [1, 2]}, dtype="Int64")],
)
def test_a_column_in_any_container(values):
    assert inputs.column("demand", values).tolist() == [1.0, 2.0]


@pytest.mark.parametrize(
    "values",
    [
        None,
        [1, None],
        np.ma.array([1, 2], mask=[False, True]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series(pd.to_datetime(["2020-01-01"])),
        [[1, 2], [3, 4]],
        [[1], [2, 3]],
        ["1,5"],
    ],
)
def test_a_bad_column_is_named(values):
    with pytest.raises((TypeError, ValueError), match="^demand must"):
        inputs.column("demand", values)


def test_bounds_are_open_or_closed_as_named():
    assert inputs.number("p", 2, above=1, at_most=2) == 2
    with pytest.raises(ValueError, match="p must be above 1 and at most 2, got 1"):
        inputs.number("p", 1, above=1, at_most=2)


def test_counts_stay_exact():
    assert inputs.count("n", 1e6) == 10**6
    assert inputs.count("n", np.int64(2**60 + 1)) == 2**60 + 1
    with pytest.raises(ValueError, match="n must be a whole number"):
        inputs.count("n", 2.5)
