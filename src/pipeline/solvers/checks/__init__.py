"""Finding the columns outside a working set that ought to join it.

A column violates optimality if the size of its gradient passes its penalty. That gradient is the
column's correlation with ℓ' · s_target, and to sum it over the rows for every column would cost
far more than the rest of the solver. So most columns are cleared by bounds, each dearer than the
one before: `line`, then `splits`, then `drift`. Those that are left are `suspects`.
"""
