# The default selector against IsingFit's EBIC, on six families.
experiments:
  methods:
    graphs:
      regular: {family: regular, degree: 3, coupling: 0.4, signs: random, N: 60}
      grid: {family: grid, coupling: 0.25, N: 49}
      random: {family: erdos_renyi, distribution: uniform, spread: 0.4, signs: random, field_sd: 0.3, N: 40}
      hubs: {family: scale_free, coupling: 0.4, signs: random, N: 50}
      small_world: {family: small_world, coupling: 0.3, distribution: uniform, spread: 0.3, field: -0.1, field_sd: 0.2, N: 40}
      strong: {family: regular, degree: 4, coupling: 0.6, signs: random, N: 30}
    M: [250, 500, 1000, 2000]
    loss: []
    methods: [adaptive, ebic]
    seeds: 20
