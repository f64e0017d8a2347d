format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: book/checking
      - file: book/inequalities
  - caption: I. Bilateral trade
    chapters:
      - file: book/trade/self-bounding
      - file: book/trade/truncated-mean
      - file: book/trade/linear-markets
      - file: book/trade/smooth-markets
      - file: book/trade/lower-bounds
  - caption: II. Stochastic control
    chapters:
      - file: book/control/regret-and-occupancy
      - file: book/control/greedy-stability
      - file: book/control/three-regimes
      - file: book/control/hard-instances
      - file: book/control/minimax-lower-bound
      - file: book/control/holder-regularity
      - file: book/control/split-sample
      - file: book/control/inventory
      - file: book/control/service-allocation
  - caption: III. Beyond the papers
    chapters:
      - file: book/beyond/one-mechanism
      - file: book/beyond/sharper-control
      - file: book/beyond/state-contraction
      - file: book/beyond/sharper-trade
      - file: book/beyond/adaptive-broker
      - file: book/beyond/adaptive-smooth
      - file: book/beyond/your-own-data
  - caption: Reference
    chapters:
      - file: book/reference/ledger
      - file: book/reference/errata
      - file: book/reference/rules
      - file: book/reference/notation
      - file: book/reference/api
      - file: book/reference/benchmarks
      - file: book/reference/contributing
      - file: book/reference/bibliography
