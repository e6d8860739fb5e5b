"""Choosing a network from a table of cells.

select            what every method shares: `columns` sets some aside, and merges copies
posterior/        the default method; `evidence` turns its result into verdicts
ebic              IsingFit's method
cross_validation  the lasso with the least held-out loss
bootstrap         any of them, on resampled rows

cells, network    what a method takes, and what it gives
dependence        each pair's design effect, from the `residuals`; `row_order` recognises a series
primary_units     the rows, clusters or blocks that variances and bootstraps take as independent
imputation        missing cells, for the methods that need them filled in
skips, sum_score  signs that questions were skipped, or that rows were selected
logistic_path     where the paths of ebic and cross-validation begin; `expansion` gives their losses
"""
