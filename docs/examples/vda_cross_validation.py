"""Choose the strength of a feature-selecting VDA by cross-validation.

The wine data (Forina et al.) get 30 more columns of pure noise. The `group` penalty drops a feature
for all classes at once.
"""

import numpy as np
from sklearn.datasets import load_wine

import optframe as of

X, y = load_wine(return_X_y=True)
X = np.c_[X, np.random.default_rng(0).normal(size=(len(y), 30))]
test = np.arange(len(y)) % 3 == 0
X = (X - X[~test].mean(axis=0)) / X[~test].std(axis=0)

problem = of.Problem(X[~test], y[~test], "vda", "group")
validation = of.cross_validate(problem, strengths=np.geomspace(0.3, 0.003, 7), folds=4)

print(f"{'strength':>9}{'held-out loss':>15}")
for strength, score in zip(validation.strengths, validation.scores.mean(axis=0), strict=True):
    print(
        f"{strength:>9.4f}{score:>15.4f}{'  <- best' * bool(strength == validation.best_strength)}"
    )

kept = validation.result.coef.any(axis=1)
accuracy = np.mean(validation.result.predict(X[test]) == y[test])
print(f"Kept {kept[:13].sum()} of 13 measurements and {kept[13:].sum()} of 30 noise columns")
print(f"Accuracy on {test.sum()} wines that took no part in the choice: {accuracy:.1%}")

assert kept[:13].mean() > kept[13:].mean()
assert accuracy > 0.9
