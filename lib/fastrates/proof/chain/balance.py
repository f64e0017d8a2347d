"""Solve for the value at which two products of powers are equal. The answer is only a proposal."""

import sympy as sp

from fastrates.proof.verbatim import replace


def balance(left: sp.Expr, right: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    """Take logarithms, in which the equation is linear, and collect the answer base by base."""
    symbols = sp.Tuple(left, right).atoms(sp.Symbol)
    positive = {symbol: sp.Dummy(positive=True) for symbol in symbols}
    sides = [sp.log(replace(side, positive).doit()) for side in (left, right)]
    gap = sp.expand_log(sides[0] - sides[1], force=True)
    logs = {log: sp.Dummy() for log in sp.ordered(gap.atoms(sp.log))}
    own, line = logs.get(sp.log(positive.get(unknown, 1))), gap.xreplace(logs)
    if own is None or any(
        part.has(positive[unknown]) for part in [line, *set(logs) - {sp.log(positive[unknown])}]
    ):
        raise ValueError(f"each side must be a product of powers of {unknown}")
    solutions = sp.solve(line, own)
    if len(solutions) != 1:
        raise ValueError(f"{unknown} cancels from the equation")
    back = {dummy: symbol for symbol, dummy in positive.items()}
    answer = sp.exp(solutions[0].xreplace(dict.fromkeys(logs.values(), sp.S.Zero)))
    for log, name in logs.items():
        answer *= log.args[0].xreplace(back) ** sp.factor(solutions[0].diff(name).xreplace(back))
    return answer.xreplace(back)
