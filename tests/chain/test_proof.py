import pytest
import sympy as sp

from fastrates import page
from fastrates.proof import Expect, Fact, Prob, Proof, StepFailed
from fastrates.proof.chain import results


@pytest.fixture
def proof(monkeypatch):
    monkeypatch.setattr(results, "DERIVED", {})
    proof = Proof(integers="i k n")
    proof.random("X Y W")
    return proof


@pytest.fixture
def records(monkeypatch):
    found = []
    monkeypatch.setattr(page, "publish", lambda data, **marks: found.append(marks))
    return lambda: [marks["fastrates"]["step"] for marks in found if marks]


def test_markov_in_sympys_terms(proof):
    X, a = proof.random("X"), sp.Symbol("a", real=True)
    given = [proof.assume("sign", X >= 0), proof.assume("level", a > 0)]
    proof.assume("unused", a > 5)
    below = proof.have(sp.Piecewise((1, a <= X), (0, True)) <= X / a, using=given)
    markov = proof.expect(below, using=[proof.assume("mean", Expect(X) < sp.oo)])
    assert markov.statement == (Prob(a <= X) <= Expect(X) / a)
    assert markov.assumptions == {"sign", "level", "mean"}


def test_a_mean_that_is_not_known_to_exist_is_assumed_by_name(proof):
    fact = proof.expect(proof.have("X <= X + Y**2"))
    assert fact.assumptions == {"Expect(X) exists", "Expect(Y**2) exists"}
    with pytest.raises(StepFailed, match="integrability"):
        proof.conclude("Lemma", "Says.", fact)


def test_a_dominated_mean_exists(proof):
    square = proof.assume("square", "Expect(X**2) <= 1")
    fact = proof.expect(proof.have("abs(X) <= 1 + X**2"), "Expect(abs(X)) <= 2", using=[square])
    assert proof.have("finite(Expect(X))").assumptions == fact.assumptions == {"square"}


def escaping_case(p):
    return p.expect(p.have("abs(X) == X", [p.suppose("X >= 0")]))


def generalising_an_assumption(p):
    return p.have("forall(c, c > 0)", [p.assume("h", "c > 0")])


def random_constant_under_a_mean(p):
    mean = p.assume("h", "finite(Expect(X)) and finite(Expect(X*X))")
    return p.have(
        "Expect(X*X) == X*Expect(X)", [p.at(p.have("Expect(c*X) == c*Expect(X)", [mean]), c="X")]
    )


def captured_index(p):
    fact = p.at(p.have("Sum(c, (i, 1, 2)) == 2*c"), c="i")
    return p.have("Sum(i, (i, 1, 2)) == 2*i", [fact])


def leaking_induction_hypothesis(p):
    return p.conclude("Lemma", "Says.", p.have("f(n) >= 0", [p.suppose("f(n) >= 1")]))


def contradictory_definitions(p):
    first = p.have("u == 1", [p.let("u", "1")])
    return p.conclude(
        "Lemma", "Says.", p.have("1 == 2", [first, p.have("u == 2", [p.let("u", "2")])])
    )


def hidden_exponential(p):
    return p.have("Sum((i - 2)*exp(i), (i, 1, 3)) == 0", [p.assume("h", "exp(y) > 1")])


INVALID = [
    hidden_exponential,
    lambda p: p.have("finite(Integral(s**(-3/2), (s, 0, 1)))", [p.assume("h", "sqrt(y) <= 1")]),
    lambda p: p.sum(p.have("1 <= 0", [p.suppose("n <= n - 1")]), ("n", 1, "n - 1")),
    lambda p: p.integrate(p.have("1 <= 0", [p.suppose("0 < t < t")]), ("t", 0, "t")),
    lambda p: p.have("finite(2*Expect(X))"),
    escaping_case,
    generalising_an_assumption,
    random_constant_under_a_mean,
    captured_index,
    leaking_induction_hypothesis,
    contradictory_definitions,
    lambda p: p.have(
        "Expect(X + Y) == Expect(X) + Expect(Y)", [p.assume("h", "Expect(X + Y) == 0")]
    ),
    lambda p: p.have("Expect(X*Y) == 0", [p.assume("h", "Expect(X) == 0 and finite(Expect(X*Y))")]),
    lambda p: p.have("X <= 1", [p.assume("h", "Expect(X) <= 1")]),
    lambda p: p.have("Expect(X**2) >= 0"),
    lambda p: p.expect(p.assume("h", "X > 0 and finite(Expect(X))"), "Expect(X) > 1"),
    lambda p: p.have("X/X == 1"),
    lambda p: p.have("Expect(X/X) == 1"),
    lambda p: p.have("Sum(1, (i, 1, n)) == n"),
    lambda p: p.have("Sum(i, (i, 1, n)) == n*(n + 1)/2"),
    lambda p: p.have("finite(Sum(1/i, (i, 1, oo)))"),
    lambda p: p.have("finite(Integral(1/t, (t, 0, 1)))"),
    lambda p: p.have("Limit(n, n, oo) > 0"),
    lambda p: p.limit(p.assume("h", "forall(n, 0 <= f(n) <= 1)"), "n"),
    lambda p: p.limit(p.have("n >= 1 implies 1/n > 0"), "n", "Limit(1/n, n, oo) > 0"),
    lambda p: p.sum(p.suppose("f(i) >= 0"), ("i", 1, "n")),
    lambda p: p.sum(p.assume("h", "forall(i, i >= 1 implies f(i) >= 0)"), ("i", 0, "n")),
    lambda p: p.sup_at_most("Sup(x, x, x < x)", 0),
    lambda p: p.sup_at_least("Sup(x, x)", 0),
    lambda p: p.cases("x**2 > 0", [p.suppose("x > 0"), p.suppose("x < 0")]),
    lambda p: p.induction("forall(n, n >= 0 implies n >= 1)"),
    lambda p: p.use("book Markov", put={"t": 1}, using=[p.assume("h", "finite(Expect(X))")]),
    lambda p: p.use(
        "one draw", put={"b": "n", "t": "n"}, using=[p.assume("h", "iid(W(i), i, nu)")]
    ),
    lambda p: p.example("book Markov", "Says.", [p.assume("h", "X == 1")], put={"t": 1}),
    lambda p: p.have(sp.Eq(sp.Symbol("x") / sp.Symbol("x"), 1)),
]


@pytest.mark.parametrize("derivation", INVALID)
def test_an_invalid_derivation_fails(proof, derivation):
    with pytest.raises(StepFailed):
        derivation(proof)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda p: Fact(sp.false), TypeError, "methods of Proof"),
        (lambda p: p.have("x > 0", using=["x > 1"]), TypeError, "using takes facts only"),
        (lambda p: p.have("x > 0", using=[sp.Symbol("x") > 1]), TypeError, "facts only"),
        (lambda p: p.have("x + 1"), TypeError, "needs a statement"),
        (lambda p: p.have(sp.Symbol("x") > 0.5), TypeError, "not exact"),
        (lambda p: p.at(p.have("k**2 >= k"), k="1/2"), ValueError, "k is an integer"),
        (lambda p: p.have("finite(y)"), ValueError, "write out the mean"),
        (lambda p: p.let("n", "1/2"), ValueError, "n is an integer"),
        (lambda p: [p.let("a", "b + 1"), p.let("b", "a + 1")], ValueError, "defined by itself"),
        (lambda p: p.let("u", "u + 1"), ValueError, "defined by itself"),
        (lambda p: p.use("book Markof"), ValueError, "nearest: 'book Markov'"),
        (lambda p: p.use("book Markov", put={"z": 1}), ValueError, "no variable z"),
        (lambda p: p.have("Derivative(f(x), x) > 0"), ValueError, "no rules"),
        (lambda p: p.keep(p.suppose("x > 0")), ValueError, "supposition"),
    ],
)
def test_bad_input(proof, attempt, error, message):
    with pytest.raises(error, match=message):
        attempt(proof)


def test_a_conclusion_carries_its_gaps_through_a_lemma(proof, records):
    gap = proof.argue("Lemma", "a leap", "f(x) > 1", [proof.assume("h", "x > 0")], says="Why.")
    proof.conclude("Lemma", "Says.", gap)
    later = Proof()
    fact = later.use("book Lemma", "f(y**2) > 0", [later.assume("big", "y > 1")], put={"x": "y**2"})
    later.conclude("Theorem", "Says.", fact)
    assert records()[-1]["chain"]["rests_on"] == [
        ["argued", "a leap"],
        ["assumption", "big"],
        ["result", "book Lemma"],
    ]


def test_every_stored_result_reads_back_as_it_was_written():
    for name in results.names():
        assert results.find(name).to_json() == results.path_of(name).read_text(encoding="utf-8")


def test_a_changed_assumption_leaves_nothing_stale(proof):
    proof.assume("range", "p > 2", keep=True)
    assert proof.have("p > 1").assumptions == {"range"}
    proof.assume("range", "p > 0", keep=True)
    with pytest.raises(StepFailed):
        proof.have("p > 1")


def test_induction_and_cases(proof):
    proof.assume("rate", "0 < g < 1", keep=True)
    shrinks = proof.assume("shrinks", "forall(k, k >= 0 implies u(k + 1) <= g*u(k))")
    fact = proof.induction("forall(k, k >= 0 implies u(k) <= g**k*u(0))", step=[shrinks])
    assert fact.assumptions == {"rate", "shrinks"}
    assert not proof.cases(
        "abs(x) >= x", [proof.suppose("x > 0"), proof.suppose("x <= 0")]
    ).assumptions


def test_balance_finds_the_threshold(proof):
    tau = proof.balance("u*tau**(1 - p)", "tau*ell/m", "tau")
    values = {"u": 3, "p": sp.Rational(3, 2), "ell": 2, "m": 18}
    assert sp.simplify(tau.subs({proof.term(name): v for name, v in values.items()})) == 9
    with pytest.raises(ValueError, match="product of powers"):
        proof.balance("1 + tau", "u", "tau")
