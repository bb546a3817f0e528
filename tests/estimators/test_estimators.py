import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import optframe as of
from benchmarks import conic
from optframe.estimators import VDA, Classifier, Regressor

N = 90
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 4))
Y = X @ [2, -1, 0, 0] + 0.5 * rng.normal(size=N)
LABELS = np.array(["ant", "bee", "cat"])[(X[:, :3] + 0.4 * rng.normal(size=(N, 3))).argmax(axis=1)]
WEIGHTS = rng.integers(0, 4, N)
EACH = pytest.mark.parametrize(
    ("estimator", "y"), [(Regressor(), Y), (Classifier(), LABELS), (VDA(), LABELS)], ids=str
)


@parametrize_with_checks(
    [
        Regressor(),
        Regressor("poisson", of.penalty("ridge", strength=0.01)),
        Classifier(),
        Classifier("multinomial"),
        VDA(),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "peer", "y"),
    [
        (Regressor(), linear_model.LinearRegression(), np.c_[Y, Y[::-1]]),
        (Regressor(fit_intercept=False), linear_model.LinearRegression(fit_intercept=False), Y),
        (Regressor(penalty="ridge"), linear_model.Ridge(1), Y),
        (Regressor(penalty="l1", strength=0.2), linear_model.Lasso(0.1, tol=1e-12), Y),
        (
            Regressor("poisson", "ridge", strength=0.5),
            linear_model.PoissonRegressor(tol=1e-10),
            np.exp(Y / 2),
        ),
        (Classifier(), linear_model.LogisticRegression(C=0.5, tol=1e-10), LABELS == "ant"),
        (Classifier("multinomial"), linear_model.LogisticRegression(C=0.5, tol=1e-10), LABELS),
        (Classifier("hinge"), svm.SVC(C=0.5, kernel="linear", tol=1e-9), LABELS == "ant"),
    ],
)
def test_weighted_fits_agree_with_scikit_learns(ours, peer, y):
    ours.fit(X, y, WEIGHTS)
    peer.fit(X[WEIGHTS > 0], y[WEIGHTS > 0], WEIGHTS[WEIGHTS > 0])
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-4, strict=True)
    for method in ("predict", "predict_proba"):
        if hasattr(ours, method):
            found, expected = getattr(ours, method)(X), getattr(peer, method)(X)
            assert found.tolist() == expected.tolist() or np.allclose(found, expected, atol=1e-4)


def test_a_two_class_loss_fits_each_class_against_the_rest():
    ours = Classifier().fit(X, LABELS)
    peer = OneVsRestClassifier(linear_model.LogisticRegression(C=0.5, tol=1e-10)).fit(X, LABELS)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    assert len(ours.results_) == 3
    assert not hasattr(ours, "result_")


def test_probabilities_far_from_every_class():
    fitted = Classifier().fit(X, LABELS)
    far = np.linalg.lstsq(fitted.coef_, [-3e3, -2e3, -4e3])[0]
    np.testing.assert_array_equal(fitted.predict_proba([far]), [[0, 1, 0]])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "loss", ["logistic", "exponential", "multinomial", "hinge", "squared_hinge", "vda"]
)
def test_every_classification_loss_takes_any_number_of_classes(loss, classes):
    y = LABELS if classes == 3 else np.where(LABELS == "ant", "ant", "other")
    fitted = Classifier(loss).fit(X, y)
    scores = fitted.decision_function(X)
    picked = scores.argmax(axis=1) if classes == 3 else (scores > 0).astype(int)
    np.testing.assert_array_equal(fitted.classes_[picked], fitted.predict(X))
    assert fitted.score(X, y) > 0.75
    assert hasattr(fitted, "predict_proba") == (loss in ("logistic", "exponential", "multinomial"))


class Tilted(of.Loss):
    """A user's loss that is no dataclass."""

    def __init__(self, delta=1.0):
        self.delta = delta

    def value(self, p, y):
        return np.where(p < y, self.delta, 1) * (p - y) ** 2

    def gradient(self, p, y):
        return np.where(p < y, self.delta, 1) * 2 * (p - y)


def huber(delta=1.0):
    return of.loss("huber", delta=delta)


def l1(strength=1.0):
    return of.penalty("l1", strength=strength)


def net(strength=1.0):
    return l1(strength) + of.penalty("ridge", strength=strength / 2)


@pytest.mark.parametrize("key", ["strength", "penalty__strength"])
@pytest.mark.parametrize(
    ("given", "loss", "penalty"),
    [(("huber", "l1"), huber, l1), ((huber(), l1()), huber, l1), ((Tilted(), net()), Tilted, net)],
)
def test_grid_search_reaches_into_names_and_objects(given, loss, penalty, key):
    grid = {"regressor__loss__delta": [0.1, 3.0], f"regressor__{key}": [0.01, 0.3]}
    pipeline = make_pipeline(StandardScaler(), Regressor(*given, strength=5.0))
    search = GridSearchCV(pipeline, grid, cv=KFold(2), error_score="raise").fit(X, Y)
    expected = [
        cross_val_score(
            make_pipeline(StandardScaler(), Regressor(loss(delta), penalty(strength))), X, Y, cv=2
        ).mean()
        for delta in (0.1, 3.0)
        for strength in (0.01, 0.3)
    ]
    assert len(set(expected)) == 4
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(restored.predict(X), clone(restored).fit(X, Y).predict(X))


def test_setting_a_parameter_leaves_the_callers_parts_alone():
    loss, params = Tilted(), {"gamma": 2.0}
    estimator = Regressor(loss, "mcp", penalty_params=params)
    found = estimator.set_params(loss__delta=9, penalty__gamma=4.0).get_params()
    assert (found["loss__delta"], found["penalty__gamma"]) == (9, 4.0)
    assert (loss.delta, params) == (1.0, {"gamma": 2.0})


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Regressor("logistic").fit(X, Y), "use Classifier"),
        (lambda: Classifier("squared").fit(X, LABELS), "use Regressor"),
        (lambda: Classifier().fit(X, Y), "continuous"),
        (lambda: Regressor(strength=1).fit(X, Y), "penalty is None"),
        (lambda: Regressor(huber()).set_params(loss__dleta=1), "no parameter 'dleta'"),
        (lambda: Regressor("huber").set_params(loss__dleta=1).fit(X, Y), "dleta"),
        (lambda: Regressor("hubre").fit(X, Y), "huber"),
        (lambda: VDA(strength=-1).fit(X, LABELS), "strength"),
        (lambda: VDA().fit(X, LABELS, -WEIGHTS), "negative"),
        (lambda: VDA(class_weight={"ants": 2}).fit(X, LABELS), "names 'ants'"),
        (lambda: VDA(class_weight={"ant": -2}).fit(X, LABELS), r"class_weight\['ant'\]"),
        (lambda: VDA(class_weight="even").fit(X, LABELS), "balanced"),
        (lambda: Classifier().fit(X, LABELS, offset=Y), r"shape \(90, 3\)"),
        (lambda: Classifier().fit(X[:3], ["a", np.nan, "b"]), "missing label"),
        (lambda: Regressor().fit(X, Y * 1j), "optframe.solve"),
        (lambda: Regressor().fit((X * 1j).tolist(), Y), "optframe.solve"),
        (lambda: VDA().fit(sparse.csr_array(X * 1j), LABELS), "optframe.solve"),
        (lambda: Classifier().fit(X, LABELS).predict(X * 1j), "optframe.solve"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()


@EACH
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_single_precision_stays_single(estimator, y, store):
    single = clone(estimator).fit(
        store(X.astype(np.float32)), y.astype(np.float32) if y is Y else y
    )
    assert single.coef_.dtype == single.intercept_.dtype == np.float32
    np.testing.assert_allclose(single.coef_, clone(estimator).fit(X, y).coef_, atol=5e-3)


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("estimator", [Regressor(penalty="ridge"), Classifier()], ids=str)
def test_fit_needs_no_more_memory_than_solve(estimator, dtype):
    X = np.random.default_rng(0).normal(size=(40_000, 60)).astype(dtype)
    y, ridge = (X[:, 0] > X[::-1, 1]).astype(dtype), of.penalty("ridge", strength=1 / len(X))
    alone = peak_memory(lambda: of.solve(of.Problem(X, y, estimator.loss, ridge)))
    assert peak_memory(lambda: estimator.fit(X, y)) < alone + X.nbytes / 20


def test_vda_keeps_sparse_data_sparse():
    X = sparse.random_array((4000, 5000), density=1e-3, random_state=0, format="csr")
    estimator = VDA(stop=of.stop.MaxIterations(1), step="gd")
    assert peak_memory(lambda: estimator.fit(X, np.arange(4000) % 3)) < 4000 * 5000


@pytest.mark.parametrize(
    ("name", "optimum", "errors"),
    [("iris", 4.280033e-4, 2), ("wine", 1.738454e-4, 0), ("glass", 5.987602e-2, 74)],
)
def test_vda_reaches_the_known_optima_from_raw_columns(shared, name, optimum, errors):
    X, y = shared.classification(name, standardise=False)
    fitted = VDA().fit(X, y)
    assert fitted.result_.objective == pytest.approx(optimum, rel=1e-6)
    assert (fitted.predict(X) != y).sum() == errors


@pytest.mark.parametrize("store", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize("penalty", ["ridge", "group"])
def test_vda_standardises_as_if_rows_were_repeated(penalty, store):
    raw = np.c_[X * [1e-3, 1, 1e3, 1] + [0, 1e4, 0, 0], np.full(N, 0.1)]
    labels = np.where(WEIGHTS > 0, LABELS, "ghost")
    fitted = VDA(penalty).fit(store(raw), labels, WEIGHTS)
    rows = np.repeat(np.arange(N), WEIGHTS)
    Z = (X - X[rows].mean(axis=0)) / X[rows].std(axis=0, ddof=1)
    terms = [(penalty, {"strength": 1 / len(rows)})]
    optimum, W, b = conic.solve(Z[rows], LABELS[rows], ("vda", {}), terms)
    assert fitted.classes_.tolist() == ["ant", "bee", "cat"]
    assert fitted.result_.objective == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(fitted.transform(store(raw)), Z @ W + b, atol=2e-3)


def test_vda_selects_the_same_features_whatever_the_classes_are_called():
    fitted = VDA("group", strength=0.05).fit(X, LABELS)
    renamed = VDA("group", strength=0.05).fit(X, np.where(LABELS == "ant", "zebra", LABELS))
    assert fitted.support_.tolist() == renamed.support_.tolist() == [True, True, True, False]
    assert fitted.result_.objective == pytest.approx(renamed.result_.objective)


def test_vda_predicts_the_nearest_vertex_whatever_the_batch():
    fitted = VDA().fit(X, LABELS)
    distances = np.linalg.norm(fitted.transform(X)[:, None] - fitted.vertices_, axis=2)
    alone = [fitted.predict(row[None])[0] for row in X]
    assert alone == fitted.predict(X).tolist() == fitted.classes_[distances.argmin(1)].tolist()
    assert fitted.get_feature_names_out().tolist() == ["vda0", "vda1"]


def test_vda_takes_weights_that_sum_to_one():
    fitted = VDA(strength=0.01).fit(X, LABELS, np.full(N, 1 / N))
    np.testing.assert_allclose(fitted.scale_, X.std(axis=0))


@pytest.mark.parametrize("class_weight", ["balanced", {"ant": 3, "cat": 0.5}])
def test_class_weights_agree_with_scikit_learns(class_weight):
    ours = Classifier("multinomial", class_weight=class_weight).fit(X, LABELS)
    peer = linear_model.LogisticRegression(C=0.5, class_weight=class_weight, tol=1e-10)
    np.testing.assert_allclose(ours.coef_, peer.fit(X, LABELS).coef_, atol=1e-4)


@pytest.mark.parametrize("kind", [Classifier, VDA])
def test_balanced_classes_count_a_weight_as_repeated_rows(kind):
    rows = np.repeat(np.arange(N), WEIGHTS)
    weighted = kind(class_weight="balanced").fit(X, LABELS, WEIGHTS)
    repeated = kind(class_weight="balanced").fit(X[rows], LABELS[rows])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=2e-3)
    assert kind(class_weight={"bee": 0}).fit(X, LABELS).classes_.tolist() == ["ant", "cat"]


def test_vda_says_when_the_constant_model_is_optimal():
    rare = X[:, 0] + 2 * X[::-1, 1] > 2.5
    plain, balanced = VDA().fit(X, rare), VDA(class_weight="balanced").fit(X, rare)
    assert not plain.predict(X).any()
    assert "constant model" in plain.result_.message
    assert "class_weight" in plain.result_.message
    assert balanced.predict(X).any()
    assert "constant" not in balanced.result_.message


def test_an_offset_of_exposures_is_a_rate_with_weights():
    exposure = WEIGHTS + 1.0
    counts = np.round(exposure * np.exp(Y / 3))
    fitted = Regressor("poisson").fit(X, counts, offset=np.log(exposure))
    peer = linear_model.PoissonRegressor(alpha=0, tol=1e-10).fit(X, counts / exposure, exposure)
    np.testing.assert_allclose(
        fitted.predict(X, np.log(exposure)), exposure * peer.predict(X), 1e-4
    )
    with sklearn.config_context(enable_metadata_routing=True):
        routed = Regressor("poisson").set_fit_request(offset=True).set_score_request(offset=True)
        whole = [(np.arange(N), np.arange(N))]
        score = cross_val_score(routed, X, counts, cv=whole, params={"offset": np.log(exposure)})
    assert score == pytest.approx(r2_score(counts, exposure * peer.predict(X)), rel=1e-4)


@pytest.mark.parametrize("y", [X[::-1, 0] < Y, LABELS])
def test_a_classifiers_offset_moves_its_coefficients(y):
    plain = Classifier(penalty=None).fit(X, y)
    shift = np.arange(1.0, len(plain.coef_) + 1)
    offset = np.outer(X[:, 0], shift).squeeze()
    moved = Classifier(penalty=None).fit(X, y, offset=offset)
    np.testing.assert_allclose(moved.coef_[:, 0] + shift, plain.coef_[:, 0], atol=1e-3)
    np.testing.assert_allclose(moved.predict_proba(X, offset), plain.predict_proba(X), atol=1e-4)
    assert moved.score(X, y, offset=offset) == plain.score(X, y)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [(Regressor(penalty="ridge", standardize=True), Y), (Classifier(), LABELS), (VDA(), LABELS)],
    ids=str,
)
def test_a_categorical_column_is_its_dummies(estimator, y):
    frame = pd.DataFrame({"x": X[:, 0], "band": pd.qcut(X[:, 1], 3, ["low", "mid", "high"])})
    dummies = pd.get_dummies(frame).to_numpy(float)
    ours, plain = clone(estimator).fit(frame, y), clone(estimator).fit(dummies, y)
    np.testing.assert_allclose(ours.coef_, plain.coef_, atol=2e-3)
    assert ours.score(frame, y) == pytest.approx(plain.score(dummies, y))
    with pytest.raises(ValueError, match="another order"):
        ours.fit(frame, pd.Series(y)[::-1])


def test_an_ordinal_classifier_keeps_the_declared_order():
    grades = pd.qcut(Y + X[::-1, 0], 3, ["low", "mid", "high"])
    fitted = Classifier("ordinal", None).fit(X, pd.Series(grades))
    result = of.solve(of.Problem(X, grades.codes, "ordinal"))
    assert fitted.classes_.tolist() == ["low", "mid", "high"]
    np.testing.assert_allclose(fitted.predict_proba(X), result.probabilities(X))
    picked = fitted.classes_[fitted.decision_function(X).argmax(axis=1)]
    np.testing.assert_array_equal(picked, fitted.predict(X))
