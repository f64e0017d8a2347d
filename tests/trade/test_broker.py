"""One round at a time, labelled tables, and rules that cross processes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastrates import trade

LEARNERS = [
    trade.Adaptive(),
    trade.AdaptiveSmooth(),
    trade.LeastSquares(),
    trade.MedianOfMeans(),
    trade.TruncatedLinear(1.5, 2, 3),
    trade.TruncatedCells(1.5, 2, 3),
    trade.TwoStage(1.5, 2),
]


def named(learner):
    return type(learner).__name__


def flats(size=100):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((size, 3)), columns=["size", "age", "floor"])
    table.index = rng.permutation(size) + 100
    value = table @ [3, -1, 0.5]
    return table, value + rng.standard_t(1.5, size), value + rng.standard_t(1.5, size)


@pytest.mark.parametrize("learner", LEARNERS, ids=named)
@pytest.mark.parametrize("size", [1, 2, 64, 150])
def test_a_broker_agrees_with_replay_to_the_last_bit(learner, size):
    table, first, second = flats(size)
    broker, prices = trade.Broker(learner, size), []
    for row, context in table.iterrows():
        prices.append(broker.price(context))
        if row % 10 == 0:
            broker = pickle.loads(pickle.dumps(broker))
        broker.update(first[row], second[row])
    assert_array_equal(prices, trade.replay(learner, table, first, second).prices)


def test_calls_out_of_order_are_refused_and_change_nothing():
    broker = trade.Broker(trade.LeastSquares(), 2)
    with pytest.raises(RuntimeError, match="call price"):
        broker.update(1, 2)
    assert broker.price(2) == 0
    with pytest.raises(RuntimeError, match="call update"):
        broker.price(2)
    with pytest.raises(ValueError, match="second must be finite"):
        broker.update(9, np.nan)
    broker.update(9, 11)
    for bad in ([1, 2], [[1], [2]], [], np.inf):
        with pytest.raises(ValueError, match="context must"):
            broker.price(bad)
    assert broker.price(3) == pytest.approx(15)
    broker.update(0, 0)
    with pytest.raises(RuntimeError, match="all 2 rounds"):
        broker.price(1)


def test_a_broker_matches_names_however_they_come():
    broker = trade.Broker(trade.Adaptive(), 10**6)
    for size, age in [(1, 0), (0, 1), (0, 0), (2, 5), (3, 1)]:
        broker.price({"size": size, "age": age})
        broker.update(*[7 + 10 * size - age] * 2)
    row = {"age": 2, "size": 5}
    for context in (row, pd.Series(row), pd.DataFrame([row]), [5, 2]):
        assert broker.price(context) == pytest.approx(55)
        broker.update(55, 55)
    for context in (row, pd.Series(row), pd.DataFrame([row]), pd.DataFrame([row]).iloc[0]):
        assert broker.rule(context) == pytest.approx([55])
    assert broker.rule.coefficients == pytest.approx({"size": 10, "age": -1})
    assert broker.rule.intercept == pytest.approx(7)
    for context in ({"size": 1, "rooms": 2}, pd.Series({"size": 1, "rooms": 2})):
        with pytest.raises(ValueError, match="rooms"):
            broker.price(context)
        with pytest.raises(ValueError, match="rooms"):
            broker.rule(context)


def test_a_rule_tells_a_row_from_a_column_when_names_are_numbers():
    column, table = pd.Series([1.0, 2, 3]), pd.DataFrame([[1.0, 0], [0, 1]])
    rule = trade.replay(trade.LeastSquares(), column, 2 * column, 2 * column).rule
    assert_allclose(rule(column), [2, 4, 6])
    rule = trade.replay(trade.LeastSquares(), table, [3, 5], [3, 5]).rule
    assert_allclose(rule(table.iloc[1]), [5])


def test_a_broker_copies_the_context_that_it_priced():
    broker, context = trade.Broker(trade.LeastSquares(), 2), np.array([2.0])
    broker.price(context)
    context[0] = 4
    broker.update(10, 10)
    assert broker.price(context) == pytest.approx(20)


def test_rows_are_matched_by_label_or_refused():
    table, first, second = flats()
    expected = trade.replay(trade.Adaptive(), *(part.to_numpy() for part in flats()))
    found = trade.replay(trade.Adaptive(), table, first.sort_index(), second[::-1].to_frame())
    assert_array_equal([found.prices, found.gains], [expected.prices, expected.gains])
    assert_allclose(trade.huber_fit(table, first[::-1], 1), trade.huber_fit(table, list(first), 1))
    with pytest.raises(ValueError, match="first cannot be matched"):
        trade.replay(trade.Adaptive(), table, first.reset_index(drop=True), second)
    with pytest.raises(ValueError, match=r"second must have shape \(100,\)"):
        trade.replay(trade.Adaptive(), table, first, list(second)[1:])


def test_columns_are_matched_by_name_or_refused():
    table, first, second = flats()
    rule = trade.replay(trade.LeastSquares(), table, first, second).rule
    slopes = np.linalg.lstsq(table, (first + second) / 2)[0]
    assert rule.coefficients == pytest.approx(dict(zip(table, slopes, strict=True)))
    assert rule.intercept == 0
    assert_allclose(
        [rule(table[["floor", "size", "age"]]), rule(table.values)], [table @ slopes] * 2
    )
    with pytest.raises(ValueError, match="rooms"):
        rule(table.rename(columns={"age": "rooms"}))
    for one in (table["size"], table[["size"]]):
        with pytest.raises(ValueError, match="age"):
            trade.replay(trade.LeastSquares(), one, first, second).rule(table["age"])


def test_only_a_linear_rule_has_coefficients():
    assert trade.replay(trade.LeastSquares(), [2], [4], [4]).rule.coefficients == {0: 2}
    with pytest.raises(AttributeError, match="linear"):
        _ = trade.replay(trade.TwoStage(1.5, 1), *flats()).rule.coefficients
    with pytest.raises(AttributeError, match="no coefficients yet"):
        _ = trade.Broker(trade.Adaptive(), 10).rule.coefficients


@pytest.mark.parametrize("learner", LEARNERS, ids=named)
def test_a_replay_pickles_without_its_history(learner):
    table, first, second = flats(2000)
    log = trade.replay(learner, table, first, second)
    assert_array_equal(pickle.loads(pickle.dumps(log)).rule(table), log.rule(table))
    assert len(pickle.dumps(log.rule)) < table.values.nbytes / 2


@pytest.mark.parametrize("learner", LEARNERS, ids=named)
def test_a_history_takes_lists(learner):
    lists = [0, 1, 1, 0], [1, 2, 4, 0], [1, 3, 2, 2]
    arrays = np.array(lists, dtype=float)
    clean = trade.History(arrays[0, :, None], *arrays[1:], 9)
    found = learner.fit(trade.History(*lists, 9))
    assert_array_equal(found(clean.contexts), learner.fit(clean)(clean.contexts))
