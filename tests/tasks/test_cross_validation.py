import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn import linear_model, metrics, model_selection

import optframe as of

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
        ({"score": lambda y, p: y - p}, "one real number"),
        ({"score": lambda y, p: np.nan}, "NaN"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        of.cross_validate(of.Problem(X, Y, "squared", "l1"), [1], **arguments)
