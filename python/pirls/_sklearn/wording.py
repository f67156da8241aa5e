"""Phrases in the messages of fits and paths, and what they are for an estimator's user."""

WORDING = {
    ", or their number as `lambda_count`": ", or their number",
    "`lambda_count`": "`alphas`",
    "`lambdas`": "`alphas`",
    "a lambda is": "an alpha is",
    "finite lambdas": "finite alphas",
    "Lambdas with": "Alphas with",
    "`folds`": "`cv`",
    "fit a path to each training set and call its score()": "search `alpha` with GridSearchCV",
    "`max_iterations`": "`max_iter`",
    "Allow more iterations, or use observed curvature": "Raise `max_iter`",
    "Penalize the columns that fit some rows perfectly": "Keep `alphas` above zero",
    "`offset` or `exposure`": "`offset`",
    'predict with unseen="nan"': 'give the estimator unseen="nan"',
    "put offset() terms in the `formulas` of the classes concerned, or give pirls.fit a dict of "
    "offsets by class": "leave it out, or give pirls.fit a dict of offsets by class",
}

# For more than two classes, whose joint fit has a limit of width that two classes do not have.
CLASS_WORDING = WORDING | {
    "with several predictors": "with more than two classes",
    "do without that, or": "wrap the estimator in sklearn.multiclass.OneVsRestClassifier, or",
    "do without one of the two, or pool": "wrap the estimator in "
    "sklearn.multiclass.OneVsRestClassifier, or pool",
}
