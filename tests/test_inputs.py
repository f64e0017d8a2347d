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


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.DataFrame({"tea": [1, 2], "jam": [3, None]}, index=[7, 9]), "row 9, column 'jam'"),
        (pd.DataFrame({"tea": [1, None], "jam": [3, 4]}, dtype="Int64"), "row 1, column 'tea'"),
        (pd.DataFrame({"tea": [1, "n/a"]}, index=["Mon", "Tue"]), "'n/a' in row 'Tue', column"),
        (pd.Series([1, np.inf], pd.date_range("2020-01-01", periods=2)), "row 2020-01-02"),
        (pd.Series([1, None], pd.MultiIndex.from_tuples([(1, "a"), (1, "b")])), r"row \(1, 'b'\)"),
        ([[1, 2], [np.inf, 3]], "infinity in row 1, column 0"),
        (np.ma.array([1, 2], mask=[False, True]), "missing value in row 1$"),
        (np.full((1, 1, 1), np.nan), r"at \[0, 0, 0\]"),
        (np.nan, "missing value$"),
        ("ten", "got 'ten'$"),
    ],
)
def test_a_bad_cell_is_located(values, message):
    with pytest.raises((TypeError, ValueError), match=message):
        inputs.finite("demand", values)


def test_coordinates_are_matched_by_label():
    costs, wanted = pd.Series({"jam": 2, "tea": 1}), ("tea", "jam")
    assert inputs.in_order("cost", costs, wanted, "demand").tolist() == [1, 2]
    assert inputs.labels_of(inputs.in_order("cost", costs.to_frame().T, wanted, "demand")) == wanted
    for unlabelled in ([2, 1], pd.Series([2, 1])):
        assert list(inputs.in_order("cost", unlabelled, wanted, "demand")) == [2, 1]
    with pytest.raises(ValueError, match=r"cost cannot be matched to demand.*\['ham', 'jam'\]"):
        inputs.in_order("cost", costs, ("tea", "ham"), "demand")


def test_rows_are_matched_by_label():
    contexts, values = (
        pd.DataFrame({"x": [1, 2, 3]}, index=[5, 6, 7]),
        pd.Series({7: 3, 5: 1, 6: 2}),
    )
    assert inputs.same_rows(contexts=contexts, first=values)[1].tolist() == [1, 2, 3]
    assert inputs.same_rows(a=values[[5, 5]], b=values[[5, 5]])[1].tolist() == [1, 1]
    for other in (values[:2], values.reset_index(drop=True), values[[5, 6, 7, 7]]):
        with pytest.raises(ValueError, match="first cannot be matched to contexts"):
            inputs.same_rows(contexts=contexts, first=other)
    with pytest.raises(ValueError, match="second, which has no labels"):
        inputs.same_rows(contexts=contexts, first=values, second=[1, 2, 3])


def test_broadcasting_matches_labels_as_pandas_does():
    table = pd.DataFrame([[1, 2], [3, 4]], index=["a", "b"], columns=["x", "y"])
    for other in (table.iloc[::-1, ::-1], pd.Series({"y": 10, "x": 20})):
        first, second = inputs.broadcast(table=table, other=other)
        assert (first + second == (table + other).to_numpy()).all()
