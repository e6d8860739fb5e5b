"""The check of the optimality (KKT) conditions for the columns outside a working set.

A column violates them if its absolute gradient exceeds its penalty. That gradient is the column's
mean product with ℓ' · s_target, and summing it over the rows for every column would cost far more
than the rest of the solver. So safe screening bounds rule out most columns first, each bound more
expensive than the one before: `linear_bound`, then `splits`, then `drift`. Read `kkt_candidates`
first: it holds the list of the columns that no bound has ruled out yet.
"""
