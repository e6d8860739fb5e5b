# The sample-complexity experiment, simulated up to N = 100,000.
seeds_per_job: 5

experiments:
  sample_complexity:
    graphs:
      rr: {family: regular, degree: 3, coupling: 0.4, signs: random}
    N: [200, 1600, 12800, 100000]
    theory_N: [1e6, 1e8, 1e10, 1e12]
    c: [12, 15, 18, 21, 25]
    lam: 0.3
    loss: [linear, logistic]
    nodes: 2000  # remove this line to regress every node
    seeds: 10
