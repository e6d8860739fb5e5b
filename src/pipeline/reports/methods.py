"""A paper's methods paragraph, filled in from a run, with the references that it cites."""

from collections.abc import Iterator

from pipeline import __version__
from pipeline.preprocessing.advice import quoted
from pipeline.reports.data_methods import data_sentences
from pipeline.reports.fit_report import FitReport

_REFERENCES = {
    "Bartlett, 1935": "Bartlett, M. S. (1935). Some aspects of the time-correlation problem in "
    "regard to tests of significance. Journal of the Royal Statistical Society, 98, 536–543.",
    "Besag, 1975": "Besag, J. (1975). Statistical analysis of non-lattice data. The Statistician, "
    "24, 179–195.",
    "Blondel et al., 2008": "Blondel, V. D., Guillaume, J.-L., Lambiotte, R., & Lefebvre, E. "
    "(2008). Fast unfolding of communities in large networks. Journal of Statistical Mechanics, "
    "P10008.",
    "Epskamp et al., 2018": "Epskamp, S., Borsboom, D., & Fried, E. I. (2018). Estimating "
    "psychological networks and their accuracy: A tutorial paper. Behavior Research Methods, 50, "
    "195–212.",
    "Haslbeck & Waldorp, 2018": "Haslbeck, J. M. B., & Waldorp, L. J. (2018). How well do network "
    "models predict observations? On the importance of predictability in network models. Behavior "
    "Research Methods, 50, 853–861.",
    "Jones et al., 2021": "Jones, P. J., Ma, R., & McNally, R. J. (2021). Bridge centrality: A "
    "network approach to understanding comorbidity. Multivariate Behavioral Research, 56, 353–367.",
    "Minka, 2001": "Minka, T. P. (2001). Expectation propagation for approximate Bayesian "
    "inference. Proceedings of the 17th Conference on Uncertainty in Artificial Intelligence, "
    "362–369.",
    "Ravikumar et al., 2010": "Ravikumar, P., Wainwright, M. J., & Lafferty, J. D. (2010). "
    "High-dimensional Ising model selection using ℓ1-regularized logistic regression. The Annals "
    "of Statistics, 38, 1287–1319.",
    "Robinaugh et al., 2016": "Robinaugh, D. J., Millner, A. J., & McNally, R. J. (2016). "
    "Identifying highly influential nodes in the complicated grief network. Journal of Abnormal "
    "Psychology, 125, 747–757.",
    "van Borkulo et al., 2014": "van Borkulo, C. D., Borsboom, D., Epskamp, S., Blanken, T. F., "
    "Boschloo, L., Schoevers, R. A., & Waldorp, L. J. (2014). A new method for constructing "
    "networks from binary data. Scientific Reports, 4, 5918.",
}


def methods_paragraph(fit: FitReport) -> str:
    return " ".join([*_of_the_data(fit), *_of_the_method(fit), *_of_the_nodes(fit)])


def references(paragraph: str) -> list[str]:
    return [reference for citation, reference in _REFERENCES.items() if citation in paragraph]


def _of_the_data(fit: FitReport) -> Iterator[str]:
    result = fit.result
    yield from data_sentences(result.data, fit.options)
    yield f"We estimated an Ising network with ising-select {__version__}."
    if result.selected.posterior is None:
        if result.cells.is_survey:
            yield f"Kish's effective sample size, {result.cells.size:,.0f}, served as their number."
        return
    if result.dependence.is_series and not fit.options.time_series:
        yield "Neighbouring observations were correlated."
    if not result.dependence.is_independent:
        yield f"The effective sample size was {result.effective_rows:,.0f}."


def _of_the_method(fit: FitReport) -> Iterator[str]:
    options = fit.options
    if fit.result.method.has_posterior:
        yield from _of_the_posterior(fit)
    else:
        penalty = f"by {options.folds}-fold cross-validation"
        if options.method == "ebic":
            penalty = f"by the extended BIC with γ = {options.gamma:g} (van Borkulo et al., 2014)"
        yield (
            "Each variable was regressed on all others by logistic lasso (Ravikumar et al., 2010), "
            f"with the penalty chosen {penalty}, and the regressions were combined by the "
            f"{options.rule.upper()} rule."
        )
    if options.replicates:
        yield (
            f"The whole selection was repeated on {options.replicates:,} nonparametric bootstrap "
            "samples (Epskamp et al., 2018)."
        )
    yield "Couplings are for variables coded ±1; weights for 0/1 coding are four times as large."


def _of_the_posterior(fit: FitReport) -> Iterator[str]:
    result = fit.result
    posterior = result.selected.posterior
    if posterior is None:
        yield "The data were too few to estimate any coupling."
        return
    yield (
        "The couplings had a spike-and-slab prior, learned from the data. Their posterior under "
        "the pseudo-likelihood (Besag, 1975), weighted so that each pair's rows count "
        "once, was approximated by expectation propagation (Minka, 2001)."
    )
    if covariates := fit.result.data.covariates:
        forms = [
            f"{quoted([term.name])} ({'categorical' if term.levels else 'a natural cubic spline'})"
            for term in covariates.terms
        ]
        yield f"Each variable's threshold was adjusted for {' and '.join(forms)}."
    if not posterior.dependence.is_independent:
        yield (
            "Each pair's log-likelihood was divided by its design effect, which was estimated by "
            "the sandwich method and shrunk towards its value for independent variables "
            "(Bartlett, 1935)."
        )
    size = f"{result.options.negligible:g}"
    yield (
        "The network has the pairs with a probability above 0.5 of an edge of one sign. A pair "
        "was called present if that probability was at least 0.975, the Bayes factor against no "
        f"edge was above 9, and its coupling was more likely than not above {size} in size; absent "
        f"if it was no edge and lay below {size} with a probability of at least 0.975, under a "
        "prior that gave a further 30% of the pairs an edge; and otherwise undecided."
    )


def _of_the_nodes(fit: FitReport) -> Iterator[str]:
    between = "these communities" if fit.groups is None else "the given groups of variables"
    yield (
        "We computed each node's strength, expected influence (Robinaugh et al., 2016) and "
        "predictability, as normalised accuracy within the sample (Haslbeck & Waldorp, 2018). "
        "Communities were found by the Louvain method on the absolute couplings (Blondel et al., "
        f"2008), and bridge centrality (Jones et al., 2021) was computed between {between}."
    )
    if fit.case_drop:
        coefficients = fit.case_drop.coefficients
        yield (
            f"Over {fit.options.case_drop:,} case-dropping samples (Epskamp et al., 2018), the "
            f"correlation stability coefficient was {coefficients['strength']:.2f} for strength "
            f"and {coefficients['expected_influence']:.2f} for expected influence."
        )
