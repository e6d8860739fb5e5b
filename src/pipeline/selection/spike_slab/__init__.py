"""The default method: every coupling's posterior, by expectation propagation (docs/method.md).

Read the files from the top down:

    fitting      the rounds: screen, propagate and learn, until nothing changes
    screening    which pairs enter the regressions; `scores` is its score test
    propagation  one update of the pairs that have entered, whose state is in `candidates`
    regressions  each node's log-likelihood to second order, from the `observed` table at a `point`
    guesses      what stands in for a regression's missing predictors
    marginals    what a regression says of one coupling, with its others integrated out
    pairs        one coupling's posterior: that likelihood times the prior
    prior        the prior's parameters, and learning them; `components` is its fixed grid
    likeness     the groups of pairs that share a prior, from the correlations in `pearson`
    result       what is read off the posterior
    products     the inner products that `regressions` and `pearson` need

Words, as all these files use them:

    gap          a missing cell
    pair         two columns. Its key is first · N + second, with first < second
    candidate    a pair that is in the regressions of both its ends
    entry        one end of a candidate: a predictor in that node's regression
    shifts       a node's field, and then its covariates' effects: C numbers
    variables    of a node's regression: its shifts, and then its entries' couplings
    width        a node's number of variables
    information  minus the second derivative of a log-likelihood
    counts       the rows expected of a pair's ++, +−, −+ and −−
    masses       the prior probabilities of a coupling's components
    shares       their posterior probabilities
    room         arrays that a kernel works in, since compiled code cannot allocate
    line         one index on the first axis of an array, since a row is an observation
"""
