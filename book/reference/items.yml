# Every numbered result and equation of the two papers, so that the ledger can show what no step covers.
# "(1)-(33)" stands for each equation in that range. A remark that has a proof says so.
trade:
  title: Bilateral trade
  source: arXiv:2603.06851v1
  equations: [(1)-(33)]
  results:
    Assumption 1: {about: bounded density}
    Assumption 2: {about: a finite moment}
    Assumption 3: {about: smoothness}
    Lemma 1: {about: self-bounding}
    Theorem 2: {about: linear markets}
    Theorem 3: {about: smooth markets}
    Proposition 5: {about: the lower bound}
    Remark 1: {about: two-bit feedback}
    Remark 4: {about: the rates compared}
    Remark 6: {about: the linear lower bound, proof: true}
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
    Proposition 2.1: {about: the performance-difference identity}
    Proposition 3.1: {about: greedy stability}
    Proposition 4.1: {about: the hard families meet the assumptions}
    Proposition 5.1: {about: an empirical process bound}
    Theorem 1: {about: the rate under uniform growth}
    Theorem 2: {about: the three regimes}
    Theorem 3: {about: the minimax lower bound}
    Theorem 4: {about: Hölder continuity of the value}
    Theorem 5: {about: the split-sample estimator}
    Corollary 4.1: {about: the empirical problem is well posed}
    Lemma 1: {about: a truncated negative moment}
    Lemma 2: {about: the logarithmic term}
    Lemma 3: {about: a finite negative moment}
    Lemma 4: {about: Hölder's inequality with slack}
    Lemma 5: {about: signed powers}
    Lemma 6: {about: divided differences}
    Example 1: {about: inventory}
    Example 2: {about: service allocation}
    Remark 1: {about: null sets}
    Remark 2: {about: positive envelopes}
    Remark 3: {about: margin mass}
    Remark 4: {about: rough errors}
    Remark 5: {about: what the lower bound means}
    Remark 6: {about: one-stage problems}
    Remark 7: {about: atoms in the noise}
