"""A paragraph that can go into a paper, its references, and the way to repeat the analysis."""

import unicodedata
from collections.abc import Iterable, Iterator

from shrinkreg.errors import counted, listing
from shrinkreg.explain.wording import cited, confidence, number
from shrinkreg.model.method.columns import Columns
from shrinkreg.model.result import Fit
from shrinkreg.render.document import Block, Code, Notes
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.repeating import Call
from shrinkreg.render.summaries.fits import title_of
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.rules import Rule
from shrinkreg.version import __version__

SCALES = {"unit": "scaled to unit length", "sd": "scaled to unit variance", "none": "not scaled"}
SPECTRAL = (
    "normal priors that range from ridge regression (Hoerl and Kennard 1970) to dropping the weak "
    "principal components (Massy 1965)"
)
ROLES = {
    "weights": "The rows had relative weights",
    "counts": "Each row of the table stood for a count of identical rows",
    "trials": "The response counted successes out of each row's trials",
    "offset": "The model had an offset",
    "time": "The rows were put in order of time",
    "groups": "The rows fell into groups",
}

_JRSS = "Journal of the Royal Statistical Society"
_THEORY = "Communications in Statistics: Theory and Methods"
_SIMULATION = "Communications in Statistics: Simulation and Computation"

# What follows each citation in a list of references. A source that is not here is listed short.
WORKS = {
    "Afzal and Amanullah 2022": "Dawoud-Kibria estimator for the logistic regression model: "
    "method, simulation and application. Iranian Journal of Science and Technology 46, 1483-1493",
    "Baye and Parker 1984": "Combining ridge and principal component regression: a money demand "
    f"illustration. {_THEORY} 13, 197-205",
    "Beaton and Tukey 1974": "The fitting of power series, meaning polynomials, illustrated on "
    "band-spectroscopic data. Technometrics 16, 147-185",
    "Belsley, Kuh and Welsch 1980": "Regression Diagnostics. New York: Wiley",
    "Bliss 1934": "The method of probits. Science 79, 38-39",
    "Castellares, Ferrari and Lemonte 2018": "On the Bell distribution and its associated "
    "regression model for count data. Applied Mathematical Modelling 56, 172-185",
    "Cox 1958": f"The regression analysis of binary sequences. {_JRSS} B 20, 215-242",
    "Cox 1972": f"Regression models and life-tables. {_JRSS} B 34, 187-220",
    "Dawoud and Kibria 2020": "A new biased estimator to combat the multicollinearity of the "
    "Gaussian linear regression model. Stats 3, 526-541",
    "Dorugade 2014": "New ridge parameters for ridge regression. Journal of the Association of "
    "Arab Universities for Basic and Applied Sciences 15, 94-99",
    "Ferrari and Cribari-Neto 2004": "Beta regression for modelling rates and proportions. "
    "Journal of Applied Statistics 31, 799-815",
    "Firth 1993": "Bias reduction of maximum likelihood estimates. Biometrika 80, 27-38",
    "Golub, Heath and Wahba 1979": "Generalized cross-validation as a method for choosing a good "
    "ridge parameter. Technometrics 21, 215-223",
    "Greene 1994": "Accounting for excess zeros and sample selection in Poisson and negative "
    "binomial regression models. New York University, Working Paper EC-94-10",
    "Harvey 1976": "Estimating regression models with multiplicative heteroscedasticity. "
    "Econometrica 44, 461-465",
    "Hoerl and Kennard 1970": "Ridge regression: biased estimation for nonorthogonal problems. "
    "Technometrics 12, 55-67",
    "Hoerl, Kennard and Baldwin 1975": "Ridge regression: some simulations. Communications in "
    "Statistics 4, 105-123",
    "Huber 1973": "Robust regression: asymptotics, conjectures and Monte Carlo. The Annals of "
    "Statistics 1, 799-821",
    "Idowu et al. 2023": "Mitigating multicollinearity in linear regression model with two "
    "parameter Kibria-Lukman estimators. WSEAS Transactions on Systems and Control 18. "
    "doi:10.37394/23203.2023.18.63",
    "Jegede et al. 2022": "Jackknife Kibria-Lukman M-estimator: simulation and application. "
    "Journal of the Nigerian Society of Physical Sciences 4, 251-264",
    "Kibria 2003": "Performance of some new ridge regression estimators. "
    f"{_SIMULATION} 32, 419-435",
    "Kibria and Lukman 2020": "A new ridge-type estimator for the linear regression model: "
    "simulations and applications. Scientifica",
    "Lambert 1992": "Zero-inflated Poisson regression, with an application to defects in "
    "manufacturing. Technometrics 34, 1-14",
    "Lawless 1987": "Negative binomial and mixed Poisson regression. The Canadian Journal of "
    "Statistics 15, 209-225",
    "Lawless and Wang 1976": "A simulation study of ridge and other regression estimators. "
    f"{_THEORY} 5, 307-323",
    "Legendre 1805": "Nouvelles méthodes pour la détermination des orbites des comètes. Paris",
    "Liu 1993": f"A new class of biased estimate in linear regression. {_THEORY} 22, 393-402",
    "Lukman, Ayinde, Binuomote and Clement 2019": "Modified ridge-type estimator to combat "
    "multicollinearity: application to chemical data. Journal of Chemometrics 33, e3125",
    "Lukman et al. 2019": "A modified new two-parameter estimator in a linear regression model. "
    "Modelling and Simulation in Engineering. doi:10.1155/2019/6342702",
    "McCullagh 1980": "Regression models for ordinal data. Journal of the Royal Statistical "
    "Society B 42, 109-142",
    "Massy 1965": "Principal components regression in exploratory statistical research. Journal "
    "of the American Statistical Association 60, 234-256",
    "Mayer and Willke 1973": "On biased estimation in linear models. Technometrics 15, 497-508",
    "Muniz and Kibria 2009": "On some ridge regression estimators: an empirical comparisons. "
    f"{_SIMULATION} 38, 621-630",
    "Nelder and Wedderburn 1972": f"Generalized linear models. {_JRSS} A 135, 370-384",
    "Oladapo et al. 2023": "Performance of some Dawoud-Kibria estimators for logistic regression "
    "model: application to Pena data set. Equations 3. doi:10.37394/232021.2023.3.16",
    "Özkale and Kaçıranlar 2007": "The restricted and unrestricted two-parameter estimators. "
    f"{_THEORY} 36, 2707-2725",
    "Prais and Winsten 1954": "Trend estimators and serial correlation. Cowles Commission "
    "Discussion Paper 383",
    "Prentice and Gloeckler 1978": "Regression analysis of grouped survival data with application "
    "to breast cancer data. Biometrics 34, 57-67",
    "Sakallıoğlu and Kaçıranlar 2008": "A new biased estimator based on ridge estimation. "
    "Statistical Papers 49, 669-689",
    "Shapley 1953": "A value for n-person games. In Contributions to the Theory of Games II, "
    "307-317. Princeton University Press",
    "Stone 1974": f"Cross-validatory choice and assessment of statistical predictions. {_JRSS} B "
    "36, 111-147",
    "Tweedie 1957": "Statistical properties of inverse Gaussian distributions. I. The Annals of "
    "Mathematical Statistics 28, 362-377",
    "Venables and Ripley 2002": "Modern Applied Statistics with S, 4th edition. Springer",
    "Yang and Chang 2010": f"A new two-parameter estimator in linear regression. {_THEORY} 39, "
    "923-934",
    "Yohai 1987": "High breakdown-point and high efficiency robust estimates for regression. The "
    "Annals of Statistics 15, 642-656",
    "Zou and Hastie 2005": f"Regularization and variable selection via the elastic net. {_JRSS} B "
    "67, 301-320",
}


def of(analyses: Analyses, call: Call, output: str) -> Iterator[Block]:
    fit = analyses.fit
    sentences = [*_model(fit), *_rows(fit), *_shrinkage(fit), *_inference(analyses)]
    paragraph = " ".join([*sentences, f"We used shrinkreg {__version__}."])
    yield paragraph
    if command := call.command(output):
        yield from ("This command makes the report again:", Code(command))
    else:
        yield "With the same data, this Python makes the report again:"
        yield Code(f"import shrinkreg as sr\n{call.python(output)}")
    rules = [rule for rule in fit.method.settings.values() if isinstance(rule, Rule)]
    sources = [part.source for part in (fit.base, fit.method.estimator, *rules)]
    yield Notes(cited_in(paragraph, sources), "References")


def _model(fit: Fit) -> Iterator[str]:
    design, base = fit.design, fit.base
    predictors = listing(design.terms, most=12) or "a constant"
    if fit.method.intercept == "none":
        predictors += ", without an intercept,"
    yield (
        f"We modelled '{design.response}' on {predictors} in {counted(fit.n, 'row')}, by "
        f"{cited(base.title, base.source)}."
    )
    if fit.method.controls:
        yield f"The controls were {listing(fit.method.controls)}."
    if equations := fit.method.restrictions:
        equations = [equations] if isinstance(equations, str) else equations
        yield f"The coefficients were restricted by {listing(equations)}."


def _rows(fit: Fit) -> Iterator[str]:
    """What a reader must know of the rows to repeat the fit."""
    design = fit.design
    implied = {"offset": design.recipe.offsets, "trials": design.has_trials}
    for role, sentence in ROLES.items():
        column = design.plan.roles.get(role, role)  # a vector is kept under the name of its role
        if role in design.plan.roles or implied.get(role):
            yield f"{sentence}." if column.rstrip("_") == role else f"{sentence} ('{column}')."
    if status := design.plan.status:
        events = counted(int(fit.statistics["events"]), "event")
        yield f"There were {events}, marked by '{status.label}' = {status.event}."
        yield f"Tied times were counted by {fit.base.settings['ties'].capitalize()}'s method."
    if design.levels:
        yield f"The event was '{design.levels[1]}', as against '{design.levels[0]}'."
    if dropped := fit.design.origin.tally.incomplete:
        yield f"We left out {counted(dropped, 'further row')} with missing values."


def _coordinates(fit: Fit) -> str:
    method = fit.method
    prepared = SCALES[method.scale]
    if method.intercept == "free":
        prepared = f"centred and {prepared}"
    shrunk = "coefficients" if method.intercept == "shrunk" else "slopes"
    if unshrunk := (*method.free, *method.controls):
        named = Columns(fit.design).find("free", unshrunk)
        more = set(fit.solution.prepared.coordinates.free).difference(named)
        shrunk += f", other than those of {listing(unshrunk)}{' and lower terms' if more else ''},"
    toward = "zero" if method.target is None else "a prior guess"
    if method.target_fraction:
        toward = f"{method.target_fraction:g} times their unshrunk values"
    return f"With the predictors {prepared}, we shrank the {shrunk} toward {toward}."


def _adaptive(fit: Fit) -> Iterator[str]:
    """Only the parts of the default that acted on these data."""
    problem, terms = fit.solution.problem, fit.design.structure
    opening = "The estimator was adaptive: a posterior mean for which the data weigh"
    if problem.nu <= 0:
        yield f"{opening} {SPECTRAL}."
    else:
        yield (
            f"{opening} a prior with a scale for each term, which keeps large effects and shrinks "
            f"small ones, against {SPECTRAL}."
        )
    shrunk = set(problem.shrunk).difference(fit.solution.prepared.coordinates.spare)
    if terms and any(shrunk.intersection(t.columns) for t in terms.terms):
        yield "Each factor, power or product was shrunk as a whole, net of any lower terms."
    widened = fit.base.censored and fit.solution.penalised  # see `CoxSurface.doubt`
    if fit.base_se.notna().any() and problem.nu > 0 and not widened:
        yield "We kept the estimates within the unshrunk fit's model-based 99% confidence regions."


def _shrinkage(fit: Fit) -> Iterator[str]:
    method, estimator = fit.method, fit.method.estimator
    if not estimator.shrinks or not fit.solution.problem.shrunk:
        return
    yield _coordinates(fit)
    used = cited(f"We used the {title_of(estimator)} estimator", estimator.source)
    if estimator is CATALOGUE["adaptive"]:
        yield from _adaptive(fit)
    elif estimator is CATALOGUE["spectral"]:
        yield f"The estimator was spectral: it lets the data weigh {SPECTRAL}."
    elif not estimator.formula:
        yield f"{used}."
    elif estimator.has_factors:
        yield f"{used}, with filter factors {estimator.formula}."
    else:
        yield f"{used}, defined as: {estimator.formula}."
    for name, value in fit.tuning.items():
        if isinstance(rule := method.settings[name], Rule):
            source = "" if rule.name == "auto" else rule.source  # which is this package
            how = "; ".join(filter(None, [rule.definition, source]))
            yield cited(f"The rule '{rule.name}'", how) + f" gave {name} = {number(value, 4)}."
        else:
            yield f"We fixed {name} at {value:g}."


def _inference(analyses: Analyses) -> Iterator[str]:
    about, comparison = analyses.table.attrs, analyses.comparison
    yield f"The {confidence(about['level'])} intervals are {about['label']}."
    if analyses.fit.method.estimator.shrinks and analyses.table.p_value.notna().any():
        yield "P-values are those of the unshrunk fit, and are not adjusted for multiple tests."
    if not isinstance(analyses.diagnosis, str):
        yield (
            "We assessed collinearity by variance inflation factors and condition numbers "
            "(Belsley, Kuh and Welsch 1980)."
        )
    if analyses.ranked:
        yield (
            "A term was called clearly linked if its default interval left out zero; one of "
            "several columns, if their joint test or the sum of its lags was significant."
        )
    if not isinstance(analyses.importance, str):
        yield "We ranked the terms by their Shapley shares of the unshrunk fit (Shapley 1953)."
    if not isinstance(validation := analyses.validation, str):
        yield f"We scored predictions by {validation.scheme}, repeating any tuning in every fold."
    if not isinstance(comparison, str) and comparison.table.cv.notna().any():
        scheme = comparison.scheme if comparison.forecasts else f"{comparison.scheme} (Stone 1974)"
        count = len(comparison.table) - bool(comparison.baseline)
        yield (
            f"We compared {count} estimators by {comparison.loss} in {scheme}, "
            "repeating the tuning inside every fold."
        )


def cited_in(text: str, sources: Iterable[str]) -> list[str]:
    """The works that `text` cites. `sources` are short citations that it may hold."""
    full = {f"{cite[:-5]} ({cite[-4:]}). {work}." for cite, work in WORKS.items() if cite in text}
    cited = (source for source in sources if source and f"{source})" in text)
    short = {f"{source}." for source in cited if not any(cite in source for cite in WORKS)}
    return sorted(full | short, key=lambda entry: unicodedata.normalize("NFKD", entry))
