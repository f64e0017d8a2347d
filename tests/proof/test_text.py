"""Claims as text: the grammar against Python's own, mistakes, limits, and the way back."""

import contextlib
import math
import pickle
import random
from fractions import Fraction

import pytest
import sympy as sp

from fastrates import check
from fastrates.proof import typeset, wire
from fastrates.proof.densities import density
from fastrates.proof.source import as_text
from fastrates.proof.text import TextError, parse, write


@pytest.mark.parametrize(
    ("claim", "where", "status"),
    [
        ("log(x) <= x**t / t", ["x > 0", "0 < t <= 0.5"], "proved"),
        ("x*y*z > 0", ["x > 0, max(y, 0) > 0; z > 0,", " "], "proved"),
        ("0.1 + 0.2 = 0.3", [], "proved"),
        ("1e-400 > 0", [], "proved"),
        ("0.333333333333333333333 == 1/3", [], "refuted"),
        ("-x^2 <= 0 and 2^3^2 == 512 and 2^-1 == .5 and 2*x^2 == 2*(x^2)", [], "proved"),
        ("0 <= x^2 <= x <= 1", "0 <= x <= 1", "proved"),
        ("0 <= x^2 < x <= 1", "0 <= x <= 1", "refuted"),
        ("||x| − |y|| ≤ |x − y|", [], "proved"),
        ("(x > 0) | (x < 1) & ~(x > 2)", [], "proved"),
        ("x > 0 implies x/x == 1", [], "proved"),
        ("x > 1 => x > 2 => x > 1", [], "proved"),
        ("x > 0 iff x^3 > 0", [], "proved"),
        ("x > 0 <=> x^2 > 0", [], "refuted"),
        ("(x if x > 0 else -x) == Abs(x) == abs(x) == MAX(x, -x)", [], "proved"),
        ("indicator(x >= a) <= x/a", ["x >= 0", "a > 0"], "proved"),
        ("Piecewise((1, x > 0), (0, True)) == indicator(x > 0)", [], "proved"),
        ("norm(3*x, 4*x) == 5*|x|", [], "proved"),
        ("N*S*gamma*beta*lambda*I*O*Q >= 0", "N = S = gamma = beta = lambda = I = O = Q", "proved"),
        ("gamma(gamma) > 0", "gamma > 0", "proved"),
        ("σ_p^2 + x' >= x'", [], "proved"),
        ("E^x >= 1 + x and ln(E) == 1 and pi < 22/7", [], "proved"),
        ("Sum(Sum(1, (j, 1, k)), (k, 1, 3)) == Sum(1, (j, 1, k), (k, 1, 3)) == 6", [], "proved"),
        ("Sum(t, (t, 1, 2)) > Integral(t, (t, 0, 2))", [], "proved"),
        ("Derivative(x^3, x, 2) == diff(x^3, (x, 2)) == 6*x", [], "proved"),
        ("Limit(1/x, x, inf) == 0", [], "proved"),
        ("Integral(t*g(t), (t, -oo, oo)) == m", "density(g, mean=m)", "proved"),
        ("0 <= g.cdf(x) <= 1", "density(g, mean=0)", "proved"),
        ("Eq(Integral(x**Rational(-3,2), (x,1,oo)), 2)", [], "proved"),
    ],
)
def test_what_people_type(claim, where, status):
    verdict = check(claim, where)
    assert verdict.status == status
    assert check(**as_text(verdict.claim, verdict.where)).status == status
    assert pickle.loads(pickle.dumps(verdict)) == verdict


@pytest.mark.parametrize(
    "claim",
    [
        "x/x == 1",
        "x^0 == 1",
        "0*log(x) == 0",
        "log(x) - log(x) == 0",
        "sqrt(x)^2 == x",
        "exp(log(x)) == x",
        "abs(log(x)) >= 0",
        "1/(1/x) == x",
        "max(1/x, 1/x) == 1/x",
        "1/0 == 1/0",
        "oo - oo == 0",
        "Sum(y/y, (k, 1, 3)) == 3",
        "Integral(y/y, (t, 0, 1)) == 1",
        "Integral(t, (t, 0, 2)) + y/y == 3",
        "Limit(y/y, t, 0) == 1",
        "Derivative(x/x, x) == 0",
        "Subs(1, x, 0) == Subs(x/x, x, 0)",
        "indicator(x/x == 1) == 1",
        "x^2 >= 0 or x/x == 1",
    ],
)
def test_nothing_is_simplified_first(claim):
    assert check(claim).status == "undecided"


@pytest.mark.parametrize(
    "claim",
    [
        "Integral(exp(-(x-30)**2), (x,-oo,oo)) < 1",
        "Sum(1/(k*log(k)), (k,2,oo)) < oo",
        "Eq(floor(log(10 - Rational(1,10**200), 10)), 1)",
    ],
)
def test_false_claims_that_sympy_takes_for_true(claim):
    assert not check(claim)


@pytest.mark.parametrize("name", ["O", "asin", "arccos", "zeta", "Expect"])
def test_a_standard_function_is_never_an_arbitrary_one(name):
    verdict = check(f"{name}(x) >= 0", "0 < x < 1")
    assert verdict.status == "undecided" and "no rules for" in verdict.method


def test_integers():
    assert check("n^2 >= n").status == "refuted"
    assert check("n^2 >= n", integers="k, n") and check("n^2 >= n", integers=["n"])
    with pytest.raises(ValueError, match="integers must list names"):
        check("n^2 >= n", integers="n > 0")
    with pytest.raises(ValueError, match="integers lists n"):
        check(sp.Symbol("n") > 0, integers="n")


def test_text_shares_the_symbols_of_sympy_input():
    u = sp.Symbol("u", positive=True)
    assert check(u**3 > u, "u > 1") and check("u^3 > u", u > 1)
    verdict = check("cube(a) > rate", "a > 1", names={"a": u, "rate": u, "cube": lambda x: x**3})
    assert verdict.source == {"claim": "u**3 > u", "where": ["u > 1", "u > 0"], "integers": ""}


def test_a_witness_is_found_by_name():
    assert check("x^2 > 0").witness["x"] == 0


@pytest.mark.parametrize(
    ("claim", "where", "remark"),
    [
        ("e^x >= 1 + x", [], "Euler's number is E"),
        ("E > 1", "E > 0", "not variables"),
        ("Limit(|x|/x, x, 0) == 1", [], "from the right"),
    ],
)
def test_another_likely_meaning_is_mentioned(claim, where, remark):
    assert remark in check(claim, where).method


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("2§x < 3", r"write a product as 2\*x"),
        ("x < (1 + y§", r"expected '\)', but found the end"),
        ("x < 1§)", r"unexpected '\)'"),
        ("x + §* y > 0", "expected a number"),
        ("§", "the end of the text"),
        ("§x + 1", "expected a statement"),
        ("x > 0 and §y", "expected a statement"),
        ("1 + §(x > 0) > 0", "indicator"),
        ("§x(x + 1) > 0", "both a variable and a function"),
        ("f(x) > §f(x, y)", "had 1 argument"),
        ("§f'(x) > 0", "Derivative"),
        ("§x² > 0", r"x\^2"),
        ("x§[1] > 0", "round brackets"),
        ("§exp(x, 1) > 0", "cannot take"),
        ("§sqrt(x, 3) > 0", "cannot take"),
        ("Sum(k, §k, 1, n) > 0", "both its limits"),
        ("Integral(x, (§2, 0, 1)) > 0", "name of a variable"),
        ("Limit(x, x, 0, §1) > 0", "for the side"),
        ("x > 0§, y > 0", "join statements"),
        ("n!§! > 0", "double factorial"),
        ("n§!=n*(n-1)!", "reads two ways"),
        ("x > §1e99999999999", "digits"),
        ("§density(f, mean=0) and x > 0", "hypothesis of its own"),
        ("__import__(§'os').system('true')", "expected a number"),
        ("§x.func > 0", "dot"),
    ],
)
def test_a_mistake_is_pointed_at(marked, message):
    with pytest.raises(TextError, match=message) as error:
        check(marked.replace("§", ""))
    assert error.value.position == marked.index("§")
    assert str(error.value).endswith("\n    " + " " * marked.index("§") + "^")


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("x + " * 3000 + "1 > 0", "longer than 10,000"),
        ("(" * 300 + "x" + ")" * 300 + " > 0", "100 levels"),
        ("-" * 3000 + "x > 0", "100 levels"),
        ("x^" * 3000 + "x > 0", "100 levels"),
        ("not " * 2000 + "x > 0", "100 levels"),
        ("norm(1, " * 90 + "x" + ")" * 90 + " > 0", "100 levels"),
        ("0 < indicator(" * 20 + "x > 0" + ") < 1" * 20, "20,000 parts"),
    ],
    ids=range(7),
)
def test_text_past_the_limits_is_refused(claim, message):
    with pytest.raises(ValueError, match=message):
        check(claim)


def test_sympy_input_past_the_limits_is_refused():
    wide = deep = sp.Symbol("x")
    for _ in range(19):
        wide = wide * (1 - wide)
    for _ in range(300):
        deep = sp.sin(deep, evaluate=False)
    for side, message in [(wide, "claim has more than 20,000"), (deep, "claim is nested")]:
        with pytest.raises(ValueError, match=message):
            check(sp.Le(side, 1, evaluate=False))


def test_reading_and_showing_compute_nothing():
    tower = "9^9^9^9"
    text = f"Subs(Sum(k*{tower}, (k, 1, (10^9)!)) + {tower}, k, 1) < max(exp({tower}), {tower})"
    tree = pickle.loads(wire.dumps(parse(text)))
    assert tree == parse(write(tree)) and typeset.claim_tex(tree).count("9^{9^{9^{9}}}") == 4


def random_number(rng, depth):
    if depth == 0:
        return rng.choice(["x", "y", "1", "2", "3", "0.5", "0"])
    a, b, c = (random_number(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            *(f"{a} {sign} {b}" for sign in "+-*/"),
            *(f"({a} {sign} {b})" for sign in "+-*/"),
            f"-{a}",
            f"({a})**{rng.choice(['2', '-1', '-2', '3'])}",
            f"{rng.choice(['min', 'max'])}({a}, {b})",
            f"{rng.choice(['abs', 'floor'])}({a})",
            f"({c} if {random_statement(rng, depth - 1)} else {b})",
        ]
    )


def random_statement(rng, depth):
    if depth and rng.random() < 0.4:
        a, b = (random_statement(rng, depth - 1) for _ in range(2))
        return rng.choice([f"{a} and {b}", f"{a} or {b}", f"not {a}", f"({a} or {b})"])
    links = [rng.choice(["<", "<=", ">", "==", "!="]) for _ in range(rng.choice([1, 1, 2]))]
    return random_number(rng, depth) + "".join(f" {s} {random_number(rng, depth)}" for s in links)


def pythons_value(text, point):
    """Python's own grammar is the oracle, with every number a Fraction."""
    exact = sp.parsing.sympy_parser.stringify_expr(
        text, {}, {}, (sp.parsing.sympy_parser.auto_number,)
    )
    numbers = dict.fromkeys(["Integer", "Float"], Fraction)
    return eval(exact, {"floor": lambda x: Fraction(math.floor(x)), **numbers, **point})


def test_random_text_means_what_it_does_in_python_and_is_written_back():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        text = (random_number if rng.random() < 0.7 else random_statement)(rng, 3)
        tree = parse(text)
        point = {name: Fraction(rng.randint(-9, 9), 4) for name in "xy"}
        assert pickle.loads(wire.dumps(tree)) == tree
        assert write(parse(write(tree))) == write(tree)
        try:
            expected = pythons_value(text, point)
        except ZeroDivisionError:
            continue
        for version in (tree, parse(write(tree))):
            with contextlib.suppress(ZeroDivisionError):
                assert value_of(version, point) == expected, text
                compared += 1
    assert compared > 500


def value_of(tree, point):
    if not tree.args:
        return point[tree.name] if tree.is_Symbol else Fraction(tree.p, tree.q)
    if isinstance(tree, sp.Piecewise):
        taken = (v for v, test in tree.args if test is sp.true or value_of(test, point))
        return value_of(next(taken), point)
    args = [value_of(arg, point) for arg in tree.args]
    if isinstance(tree, sp.Rel):
        return eval(f"a {tree.rel_op} b", {"a": args[0], "b": args[1]})
    over_all = {sp.Add: sum, sp.Mul: math.prod, sp.Max: max, sp.Min: min, sp.And: all, sp.Or: any}
    if tree.func in over_all:
        return over_all[tree.func](args)
    floor, negation = (lambda x: Fraction(math.floor(x))), (lambda x: not x)
    return {sp.Pow: pow, sp.Abs: abs, sp.floor: floor, sp.Not: negation}[tree.func](*args)


SEEDS = [
    "Sum(1/k^2, (k, 1, n)) <= 2 - 1/n and not |x| > n!",
    "Integral(f(t), (t, 0, oo)) == Limit(x*log(x, 2), x, 0, '+') => Derivative(x, x, 2) != .5e1",
    "Piecewise((norm(x, y), x > 0), (E^x, True)) >= (a if a < b else Subs(binomial(a, 2), a, pi))",
    "Product(k, (k, 1, 3)) = indicator(And(x > 0, Eq(x, 1))) iff max(g.cdf(1), Rational(1, 2)) > 0",
]
PIECES = [*"()|,!^*/+-<=>'\". \n\0[]{}\\$&~_0199xE²é∞≤", "if", "else", "not", "Sum(", "oo", "True"]


def test_damaged_text_is_read_or_pointed_at():
    rng, read = random.Random(1), 0
    names = {"g": density("g")}
    for _ in range(4000):
        text = rng.choice(SEEDS)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text))
            piece = rng.choice([*PIECES, "", rng.choice(SEEDS)[start : start + 9]])
            text = text[:start] + piece + text[start + rng.randrange(4) :]
        try:
            tree = parse(text, names)
        except TextError as error:
            assert 0 <= error.position <= len(text)
            continue
        read += 1
        tex = typeset.claim_tex(tree).replace(r"\{", "").replace(r"\}", "")
        assert tex.count("{") == tex.count("}") and "$" not in tex, text
        assert pickle.loads(wire.dumps(tree)) == tree, text
    assert read > 100


@pytest.mark.parametrize(
    ("text", "tex"),
    [
        ("z + b - a + 0 > x/x", r"z + b - a + 0 > \frac{x}{x}"),
        ("0 < y*x*x <= 2*3", r"0 < y x x \leq 2 \cdot 3"),
        ("a - (b - c) = -(a + b)", r"a - \left(b - c\right) = - \left(a + b\right)"),
        ("a - -2 = a*(-b)", r"a - \left(- 2\right) = a \left(- b\right)"),
        ("2*(1/3) = a/b*c/d", r"2 \cdot \frac{1}{3} = \frac{a}{b} \frac{c}{d}"),
        ("(-2)^n = (x^a)^(-1/2)", r"\left(- 2\right)^{n} = \left(x^{a}\right)^{-1/2}"),
        ("x^(p/(p - 1)) > 0", r"x^{p/\left(p - 1\right)} > 0"),
        ("max(y, x, x) > e*E", r"\max{\left(y, x, x\right)} > e \mathrm{e}"),
        ("Sum(k, (k, 1, n))*k > 0", r"\left(\sum_{k=1}^{n} k\right) k > 0"),
        ("Limit(x + 1, x, 0) = 1", r"\lim_{x \to 0^+} \left(x + 1\right) = 1"),
        ("gap_max < lambda", r"\mathit{gap}_{max} < \lambda"),
        ("__a < a_", r"\mathit{\_\_a} < \mathit{a\_}"),
        ("b > 0 or a > 0", r"b > 0 \ \text{or}\ a > 0"),
    ],
)
def test_a_claim_is_shown_whole_and_in_its_order(text, tex):
    assert typeset.claim_tex(parse(text)) == tex


def test_decimals_are_shown_as_typed():
    shown = check("0.88*x < 1/4 + 2e-3^x - 1e-9", "x < -.5")._repr_markdown_()
    assert r"0.88 x < \frac{1}{4} + \left(2 \cdot 10^{-3}\right)^{x} - 10^{-9}" in shown
    assert "For $x < - .5$" in shown


def test_a_long_line_is_broken_and_loses_nothing():
    claim = parse(" + ".join(f"x_{i}" for i in range(40)) + " <= y - z")
    rows = typeset.claim_tex(claim).replace(r"\begin{gathered}", "").replace(r"\end{gathered}", "")
    assert rows.count("[4pt]") == 2 and rows.replace(r" \\[4pt] {}", "") == typeset.tex(claim)


def test_any_names_can_be_written_as_text():
    names = ["E", "pi", "and", r"\hat\mu", "hatmu", "v_{T+1}", "a^*", "1", "f"]
    symbols = [*map(sp.Symbol, names), sp.Dummy("t"), sp.Dummy("t")]
    calls = [sp.Function(name)(symbols[0]) for name in ("beta", "sqrt", "f", "O", "Sum")]
    tree = parse(as_text(sp.Add(*symbols, *calls) > 0, [])["claim"])
    assert len(tree.free_symbols) == len(symbols)
    assert len(tree.atoms(sp.core.function.AppliedUndef)) == len(calls)


def test_verdicts_on_random_text_agree_with_python():
    rng, decided = random.Random(2), 0
    grid = [{"x": Fraction(i, 2), "y": Fraction(j, 2)} for i in range(-4, 5) for j in range(-4, 5)]
    for _ in range(40):
        left, right = random_number(rng, 2), random_number(rng, 1)
        claim = rng.choice([f"{left} <= {right}", f"{left} <= {left} + abs({right})"])
        verdict = check(claim)
        decided += verdict.status != "undecided"
        if verdict:
            assert all(pythons_value(claim, point) for point in grid), claim
        elif verdict.witness is not None and all(v.is_Rational for v in verdict.witness.values()):
            point = {str(s): Fraction(v.p, v.q) for s, v in verdict.witness.items()}
            assert not pythons_value(claim, point), claim
    assert decided >= 20


@pytest.mark.parametrize(
    "layer",
    [
        *("1/({})", "2*({})", "x^({})", "x^(-({})/y)", "1 - ({})", "exp({})", "|{}|!", "sqrt({})"),
        *("Sum({}, (k, 1, 2))", "Limit({}, x, 0)", "indicator(not {} > 0)", "(1 if x > 0 else {})"),
    ],
)
def test_the_deepest_claim_that_is_read_can_be_shown(layer):
    text = "x"
    with contextlib.suppress(ValueError):
        while True:
            tree = parse(f"{text} > 0")
            text = layer.format(text)
    assert typeset.claim_tex(tree) and as_text(pickle.loads(wire.dumps(tree)), [])
