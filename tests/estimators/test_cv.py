import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import optframe as of
from optframe.estimators import ClassifierCV, RegressorCV

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 6))
Y = X @ [2, -1, 0, 0, 0, 0] + rng.normal(size=90)
LABELS = np.array(["ant", "bee", "cat"])[(X[:, :3] + rng.normal(size=(90, 3))).argmax(axis=1)]


@parametrize_with_checks(
    [RegressorCV(count=4, cv=2), ClassifierCV("multinomial", count=3, ratio=0.03, cv=2)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([RegressorCV(), ClassifierCV()])
def test_scikit_learns_checks_at_the_defaults(estimator, check):
    check(estimator)


def test_the_regressor_is_lasso_cv():
    peer = linear_model.LassoCV(alphas=20, cv=KFold(3), tol=1e-12).fit(X, Y)
    model = RegressorCV(count=20, cv=KFold(3)).fit(X, Y)
    assert model.strength_ == pytest.approx(2 * peer.alpha_)
    np.testing.assert_allclose(model.predict(X), peer.predict(X), atol=1e-8)


def test_groups_go_to_the_splitter():
    groups, problem = np.arange(90) % 9, of.Problem(X, Y, "squared", "l1")
    model = RegressorCV(count=5, cv=GroupKFold(3), rule="1se").fit(X, Y, groups=groups)
    found = of.cross_validate(problem, None, GroupKFold(3).split(X, Y, groups), count=5, rule="1se")
    np.testing.assert_array_equal(model.searches_[0].scores, found.scores)
    assert model.strength_ == found.best_strength
    with pytest.raises(ValueError, match="groups needs a splitter"):
        RegressorCV().fit(X, Y, groups=groups)


def test_each_class_has_its_own_search_on_the_same_folds():
    model = ClassifierCV(count=5, cv=KFold(3).split(X), scoring="roc_auc").fit(X, LABELS)
    for label, search in zip(model.classes_, model.searches_, strict=True):
        problem = of.Problem(X, label == LABELS, "logistic", "l1")
        alone = of.cross_validate(problem, folds=KFold(3), count=5, score="auc")
        np.testing.assert_allclose(search.scores, alone.scores - 1)
    assert model.strength_.shape == (3,)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
