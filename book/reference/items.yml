# Every numbered result and equation of the two papers, so that the ledger can show what no step covers.
# A result lists what its proof rests on; "(3)-(12)" stands for each equation in that range.
trade:
  title: Bilateral trade
  source: arXiv:2603.06851v1
  equations: [(1)-(33)]
  results:
    Assumption 1: {about: bounded density}
    Assumption 2: {about: a finite moment}
    Assumption 3: {about: smoothness}
    Lemma 1: {about: self-bounding, uses: [(1), (2), (24)-(33)]}
    Theorem 2: {about: linear markets, uses: [Lemma 1, (3)-(12)]}
    Theorem 3: {about: smooth markets, uses: [Lemma 1, (5), (11)-(19)]}
    Proposition 5: {about: the lower bound, uses: [(20)-(23), (32)]}
    Remark 1: {about: two-bit feedback, uses: [Remark 6]}
    Remark 4: {about: the rates compared, uses: [Theorem 2, Theorem 3]}
    Remark 6: {about: the linear lower bound, uses: [(20)-(23), (32)]}
    Q1: {about: the logarithm}
    Q2: {about: the constant}
    Q3: {about: noise that depends on the context}
control:
  title: Stochastic control
  source: arXiv:2605.26361, May 2026
  equations: [(2.1)-(2.9), (3.1)-(3.9), (4.1)-(4.17), (5.1)-(5.6), (B.1)-(B.6), (C.1)-(C.18), (D.1)-(D.23)]
  results:
    Definition 1: {about: policy regret}
    Definition 2: {about: the occupancy measure}
    Definition 3: {about: learning algorithms}
    Assumption 1: {about: measurability and optimality}
    Assumption 2: {about: moments of the estimation error}
    Assumption 3: {about: concentrability}
    Assumption 4: {about: growth and margin mass}
    Assumption 5: {about: weak regularity of the model}
    Assumption 6: {about: conditions for the split-sample estimator}
    Proposition 2.1: {about: the performance-difference identity, uses: [(2.7)]}
    Proposition 3.1: {about: greedy stability, uses: [(3.2)-(3.4)]}
    Proposition 4.1: {about: the hard families meet the assumptions, uses: [(4.1)-(4.14)]}
    Proposition 5.1: {about: an empirical process bound, uses: [(D.4)-(D.8)]}
    Theorem 1: {about: the rate under uniform growth, uses: [Proposition 2.1, Proposition 3.1]}
    Theorem 2: {about: the three regimes, uses: [Proposition 2.1, Proposition 3.1, Lemma 1, Lemma 2, Lemma 3, Lemma 4, (3.1), (3.5)-(3.9)]}
    Theorem 3: {about: the minimax lower bound, uses: [Proposition 4.1, Lemma 5, (4.15)-(4.17), (C.1)-(C.18)]}
    Theorem 4: {about: Hölder continuity of the value, uses: [(D.1)-(D.3)]}
    Theorem 5: {about: the split-sample estimator, uses: [Corollary 4.1, Proposition 5.1, Lemma 6, (D.9)-(D.19)]}
    Corollary 4.1: {about: the empirical problem is well posed, uses: [Theorem 4]}
    Lemma 1: {about: a truncated negative moment, uses: [(B.1)-(B.4)]}
    Lemma 2: {about: the logarithmic term, uses: [Lemma 4, (B.5), (B.6)]}
    Lemma 3: {about: a finite negative moment, uses: [(B.3)]}
    Lemma 4: {about: Hölder's inequality with slack}
    Lemma 5: {about: signed powers}
    Lemma 6: {about: divided differences, uses: [(D.18), (D.20)-(D.23)]}
    Example 1: {about: inventory}
    Example 2: {about: service allocation}
    Remark 1: {about: null sets}
    Remark 2: {about: positive envelopes}
    Remark 3: {about: margin mass}
    Remark 4: {about: rough errors}
    Remark 5: {about: what the lower bound means}
    Remark 6: {about: one-stage problems}
    Remark 7: {about: atoms in the noise}
