"""Predictions of what the ℓ1 regressions will find; docs/theory.md has the equations.

The *centre* is the spin that is regressed. It is regressed on its *near* spins, in Monte Carlo data
sets (`near_spins`). The *far* spins, all the others, act through the replica equations
(`far_spins`), as a smoothing χ of the loss and a noise Q on the margin. The two steps alternate.

| Prediction | Near spins | Their rows | Spectrum |
|---|---|---|---|
| `replica` | a tree's neighbours | `star_draws` | `spectra` |
| `limit` | the same | infinitely many: `population` | `spectra` |
| `local` | chosen by `split` | `supply`, drawn from the model | measured by `survey` |

A *trial* is one regression. With several centres, a data set serves a trial for each.
Terms such as 1e-100 only keep 0/0 and log 0 away, where a centre has no far spin or no noise.
"""
