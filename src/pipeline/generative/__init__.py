"""Models that reproduce their data: the likelihood's fit on a graph, and the check of it.

likelihood  the stages of the fit, each of which takes the steps of `objective`
statistics  the spins and their products along the edges, which the fit must match
tail        the model's rare rows with very many yeses, which plain chains would miss
fit_check   the model's rows beside the data's, in what `measures` defines
plausible   models drawn from the default method's posterior
"""
