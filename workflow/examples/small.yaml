# A few seconds of work, to try out an installation or a cluster profile.
seeds_per_job: 2

experiments:
  small:
    graphs:
      rr: {family: regular, degree: 3, coupling: 0.4, signs: random}
    N: 30
    M: [60, 200]
    lam: 0.25
    loss: [linear, logistic]
    seeds: 4
