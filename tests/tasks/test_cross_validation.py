from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn import linear_model, metrics, model_selection

import optframe as of
from benchmarks import tables
from optframe.tasks.folds import SharedGram, subproblem

N = 48
STRENGTHS = [1.0, 0.1, 0.01]
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 5)) + 1
Y = X @ [1, -1, 0, 0, 0] + rng.normal(size=N)
LABELS = np.array(["ant", "bee", "cat"])[np.digitize(Y, [-0.5, 1])]
WEIGHTS = rng.integers(0, 4, N)


def held_out_labels(problem, **arguments):
    seen = []
    of.cross_validate(problem, [0.1], score=lambda y, _: seen.append(y.tolist()) or 0, **arguments)
    return seen


def test_it_agrees_with_lasso_cv():
    splitter = model_selection.KFold(4, shuffle=True, random_state=0)
    peer = linear_model.LassoCV(alphas=15, cv=splitter, tol=1e-13).fit(X, Y)
    found = of.cross_validate(of.Problem(X, Y, "squared", "l1"), folds=splitter, count=15)
    np.testing.assert_allclose(found.strengths, 2 * peer.alphas_)
    np.testing.assert_allclose(found.scores, peer.mse_path_.T, rtol=1e-6)
    assert found.best_strength == pytest.approx(2 * peer.alpha_)
    np.testing.assert_allclose(found.result.coef, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(found.standard_errors, peer.mse_path_.std(1, ddof=1) / 2, 1e-5)
    assert repr(found).startswith(f"best strength {2 * peer.alpha_:.4g}")


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, aslinearoperator])
def test_pairs_name_the_original_rows_in_any_order_and_may_repeat(store):
    rng = np.random.default_rng(1)
    pairs, offset = rng.integers(0, N, (3, 2, 40)), rng.normal(size=N)
    problem = of.Problem(
        store(X), Y, "squared", "ridge", intercept=True, weights=WEIGHTS, offset=offset
    )
    found = of.cross_validate(problem, STRENGTHS, iter(pairs))
    for (train, test), scores in zip(pairs, found.scores, strict=True):
        for strength, score in zip(STRENGTHS, scores, strict=True):
            peer = linear_model.Ridge(strength * WEIGHTS[train].sum())
            peer.fit(X[train], (Y - offset)[train], WEIGHTS[train])
            squares = (peer.predict(X[test]) + (offset - Y)[test]) ** 2
            assert score == pytest.approx(np.average(squares, weights=WEIGHTS[test]))


def test_splitters_and_masks_see_the_rows_of_weight_zero():
    problem, place = of.Problem(X, LABELS, "vda", "ridge", weights=WEIGHTS), np.arange(N) % 3
    by_splitter = of.cross_validate(problem, [0.1], model_selection.PredefinedSplit(place))
    by_mask = of.cross_validate(problem, [0.1], [(place != k, place == k) for k in range(3)])
    np.testing.assert_array_equal(by_splitter.scores, by_mask.scores)


def test_a_row_of_weight_zero_is_gone():
    kept = WEIGHTS > 0
    whole = of.Problem(X, np.where(kept, Y, np.nan), "huber", "l1", weights=WEIGHTS)
    part = of.Problem(X[kept], Y[kept], "huber", "l1", weights=WEIGHTS[kept])
    np.testing.assert_allclose(*(of.cross_validate(p, count=4).scores for p in (whole, part)))


def test_the_seed_alone_decides_the_folds():
    problem = of.Problem(X, Y, "squared", "ridge")
    assert held_out_labels(problem) == held_out_labels(problem) != held_out_labels(problem, seed=1)
    assert sorted(np.concatenate(held_out_labels(problem))) == sorted(Y)


@pytest.mark.parametrize("folds", [4, model_selection.StratifiedKFold(4)])
def test_folds_are_stratified(folds):
    labels = np.repeat(["a", "b", "c"], [36, 8, 4])
    for fold in held_out_labels(of.Problem(X, labels, "multinomial", "ridge"), folds=folds):
        assert fold == ["a"] * 9 + ["b"] * 2 + ["c"]


@pytest.mark.parametrize("loss", ["multinomial", "vda"])
def test_rare_classes_are_in_every_training_set(loss):
    problem = of.Problem(X, np.repeat([0, 1, 2, 3], [25, 20, 2, 1]), loss, "ridge")
    folds = held_out_labels(problem)
    assert sorted(fold.count(2) for fold in folds) == [0, 0, 0, 1, 1]
    assert not any(3 in fold for fold in folds)
    assert of.cross_validate(problem, STRENGTHS).scores.max() < 3


def test_a_class_missing_from_a_given_training_set():
    pairs = [(LABELS != "bee", LABELS == "bee")]
    found = of.cross_validate(of.Problem(X, LABELS, "vda", "ridge"), [0.1], pairs, score="error")
    assert found.result.classes.tolist() == ["ant", "bee", "cat"]
    assert found.scores[0, 0] > 0.5
    with pytest.raises(ValueError, match="fold 0 has no row of class 'bee'"):
        of.cross_validate(of.Problem(X, LABELS, "multinomial", "ridge"), [0.1], pairs)


@pytest.mark.parametrize("score", ["error", metrics.zero_one_loss])
def test_the_error_rate_is_weighted(score):
    train, test = np.arange(30), np.arange(30, N)
    problem = of.Problem(X, LABELS, "multinomial", "ridge", weights=WEIGHTS)
    found = of.cross_validate(problem, [0.05], [(train, test)], score=score)
    peer = linear_model.LogisticRegression(C=10 / WEIGHTS[train].sum(), tol=1e-10)
    peer.fit(X[train], LABELS[train], WEIGHTS[train])
    assert found.scores[0, 0] == pytest.approx(1 - peer.score(X[test], LABELS[test], WEIGHTS[test]))


def test_a_score_gets_means_not_raw_predictions():
    problem = of.Problem(X, np.round(np.exp(Y / 2)), "poisson", "ridge")
    halved = of.cross_validate(problem, STRENGTHS).scores
    deviance = of.cross_validate(problem, STRENGTHS, score=metrics.mean_poisson_deviance).scores
    np.testing.assert_allclose(deviance, 2 * halved)


def test_complex_vector_targets():
    Z, y = X + 1j * X[::-1], np.c_[Y + 1j, Y[::-1] * 1j]
    train, test = np.arange(30), np.arange(30, N)
    found = of.cross_validate(of.Problem(Z, y, "squared", "ridge"), [0], [(train, test)])
    A = np.c_[Z, np.ones(N)]
    residual = A[test] @ np.linalg.lstsq(A[train], y[train])[0] - y[test]
    assert found.scores[0, 0] == pytest.approx(np.linalg.norm(residual) ** 2 / len(test))


def test_a_tie_goes_to_the_strongest_and_its_model_is_exactly_empty():
    found = of.cross_validate(of.Problem(X, Y, "huber", "l1"), count=3, score=lambda y, p: 0)
    assert found.best_strength == found.strengths[0]
    assert not found.result.coef.any()


def test_a_non_convex_refit_is_the_paths():
    problem = of.Problem(X, Y, "squared", "mcp")
    found, path = of.cross_validate(problem, count=8), of.path(problem, count=8)
    np.testing.assert_array_equal(found.result.coef, path[found.mean_scores.argmin()].coef)


def hitters():
    weights = 1 + np.arange(263) % 3
    return of.Problem(*tables.hitters(), "squared", "l1", weights=weights, standardize=True)


def pima():
    table = tables.frame("MASS", "Pima.te")
    return of.Problem(table.drop(columns="type"), table["type"], "logistic", "l1", standardize=True)


def veteran():
    table = pd.get_dummies(tables.frame("survival", "veteran"), drop_first=True)
    times = table.pop("time") + np.arange(len(table)) / 1000  # glmnet treats ties otherwise
    data = {"event": table.pop("status")}
    return of.Problem(table, times, "cox", "l1", data=data, standardize=True)


LAMBDAS = [0.2, 0.1, 0.05, 0.02, 0.01, 0.001]
# cv.glmnet's cvm, cvsd, lambda.min and lambda.1se, with thresh = 1e-15 and row i in fold i % 5.
# Its lambda for the squared loss is half of ours, and its deviances are twice our losses.
GLMNET = {
    "weighted squared": (
        (hitters, [400, 200, 60, 20, 6, 2], None),
        [183095.279, 144079.491, 125883.128, 126284.364, 129927.260, 133874.994],
        [24074.973, 26161.089, 28283.174, 28198.831, 26273.416, 24917.481],
        (60, 200),
    ),
    "logistic": (
        (pima, LAMBDAS, None),
        np.array([1.1929538, 1.0459077, 0.9542549, 0.9092330, 0.9028909, 0.9052525]) / 2,
        np.array([0.03165276, 0.01912908, 0.01845796, 0.03100676, 0.03761167, 0.04606818]) / 2,
        (0.01, 0.02),
    ),
    "auc": (
        (pima, LAMBDAS, "auc"),
        1 - np.array([0.7899543, 0.7950436, 0.8327833, 0.8475450, 0.8495788, 0.8519511]),
        [0.03610931, 0.03445744, 0.03064740, 0.02596741, 0.02610569, 0.02468810],
        (0.001, 0.05),
    ),
    "cox": (
        (veteran, LAMBDAS, None),
        np.array([8.7531556, 8.6820561, 8.7224169, 8.8542565, 8.9149814, 8.9729704]) / 2,
        np.array([0.07145538, 0.08089295, 0.10366389, 0.17745741, 0.21889921, 0.25716276]) / 2,
        (0.1, 0.2),
    ),
}


@pytest.mark.parametrize("name", GLMNET)
def test_it_agrees_with_cv_glmnet(name):
    (make, strengths, score), means, errors, chosen = GLMNET[name]
    problem = make()
    folds = model_selection.PredefinedSplit(np.arange(problem.design.n) % 5)
    for rule, strength in zip(("best", "1se"), chosen, strict=True):
        found = of.cross_validate(problem, strengths, folds, score=score, rule=rule)
        assert found.best_strength == strength
    np.testing.assert_allclose(found.mean_scores, means, rtol=1e-5)
    np.testing.assert_allclose(found.standard_errors, errors, rtol=1e-3)
    assert found.result.objective == pytest.approx(of.path(problem, [strength])[0].objective)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_folds_gram_matrix_comes_from_the_wholes(intercept, unit):
    rare, wild = np.eye(N)[0], X[:, 0] + 1e9 * np.eye(N)[1]
    options = {"weights": WEIGHTS + 1, "standardize": True, "intercept": intercept}
    problem = of.Problem(np.c_[X + unit * X[::-1] ** 2, rare, wild], Y, "squared", "l1", **options)
    fold = subproblem(problem, train := np.arange(9, N))
    gram = SharedGram(problem).of_fold(fold, train)
    np.testing.assert_allclose(gram, fold.design.full_gram[:7, :7], atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "y", "name", "own", "shift"),
    [
        ("logistic", Y > 0, "neg_log_loss", None, 0),
        ("multinomial", LABELS, "neg_log_loss", None, 0),
        ("hinge", np.where(Y > 0, "up", "down"), "roc_auc", "auc", -1),
        ("multinomial", Y > 0, "roc_auc", "auc", -1),
        ("multinomial", LABELS, "accuracy", "error", -1),
        ("squared", Y, "neg_mean_squared_error", None, 0),
    ],
)
def test_scikit_learns_scorers_are_negated(loss, y, name, own, shift):
    problem = of.Problem(X, y, loss, "l1", weights=WEIGHTS + 1)
    scored, expected = (
        of.cross_validate(problem, [9, 0.03], 3, score=score).scores
        for score in (metrics.get_scorer(name), own)
    )
    np.testing.assert_allclose(scored, expected + shift, atol=1e-12)


@pytest.mark.parametrize(
    "score",
    [
        metrics.log_loss,
        metrics.roc_auc_score,
        metrics.hinge_loss,
        metrics.matthews_corrcoef,
        partial(metrics.fbeta_score, beta=2),
        lambda y, probabilities: 0,
        lambda y, p: np.mean(y == p),
    ],
)
def test_a_metric_that_would_be_misused_is_refused(score):
    with pytest.raises(ValueError, match="pass a scorer instead"):
        of.cross_validate(of.Problem(X, Y > 0, "logistic", "l1"), STRENGTHS, score=score)


def test_the_default_grid_passes_the_best_strength_in_raw_units():
    table = tables.frame("datasets", "state.x77")
    found = of.cross_validate(
        of.Problem(table.drop(columns="Life Exp"), table["Life Exp"], "squared", "l1")
    )
    assert found.mean_scores.min() < 0.75
    assert found.strengths[0] > found.best_strength > found.strengths[-1]


def test_one_scale_serves_all_folds_and_strengths():
    problem = of.Problem(X, Y, "huber", "l1")
    found, delta = (
        of.cross_validate(problem, count=4),
        of.solve(of.Problem(X, Y, "huber")).loss.delta,
    )
    fixed = of.cross_validate(of.Problem(X, Y, of.loss("huber", delta=delta), "l1"), count=4)
    np.testing.assert_allclose(found.scores, fixed.scores, rtol=1e-5)
    assert {fit.loss.delta for fit in of.path(problem, count=4)} == {found.result.loss.delta}


def test_a_likelihoods_parameters_are_those_of_each_folds_fit():
    y, train, test = np.digitize(Y, [-0.5, 1]), np.arange(30), np.arange(30, N)
    found = of.cross_validate(of.Problem(X, y, "ordinal", "l1"), [0.2, 0.02], [(train, test)])
    for strength, score in zip(found.strengths, found.scores[0], strict=True):
        fit = of.solve(
            of.Problem(X[train], y[train], "ordinal", of.penalty("l1", strength=strength))
        )
        chances = fit.probabilities(X[test])[np.arange(len(test)), y[test]]
        assert score == pytest.approx(-np.log(chances).mean(), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": N + 1}, "at most the 48 rows"),
        ({"folds": 2.5}, "a count, a splitter"),
        ({"folds": "five"}, "a count, a splitter"),
        ({"folds": []}, "folds is empty"),
        ({"folds": [0, 1, 0]}, "fold 0 must be a pair"),
        ({"folds": [([0, 1], [N])]}, "held-out set of fold 0 has row 48"),
        ({"folds": [([0, -1], [2])]}, "training set of fold 0 has row -1"),
        ({"folds": [([0, 1], [])]}, "no rows"),
        ({"folds": [([0.5], [1])]}, "row numbers"),
        ({"score": "accuracy"}, "'error' or a function"),
        ({"score": "error"}, "needs a classifier"),
        ({"score": metrics.r2_score}, "pass a scorer"),
        ({"rule": "min"}, "'best' or '1se'"),
        ({"score": lambda y, p: y - p}, "one real number"),
        ({"score": lambda y, p: np.nan}, "NaN"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        of.cross_validate(of.Problem(X, Y, "squared", "l1"), [1], **arguments)
