"""A first look: classify wines, compare the three steps, and fit complex data with outliers."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

import optframe as of

print("1. Vertex discriminant analysis of three wine cultivars (Forina et al.)")
X, y = load_wine(return_X_y=True)
test = np.arange(len(y)) % 3 == 0
X = (X - X[~test].mean(axis=0)) / X[~test].std(axis=0)
ridge = of.penalty("ridge", strength=1 / np.sum(~test))
result = of.solve(of.Problem(X[~test], y[~test], "vda", ridge))
right = np.sum(result.predict(X[test]) == y[test])
print(f"   {result.status}: objective {result.objective:.6g}, proven within {result.gap:.1g}")
print(f"   {right} of {test.sum()} held-out wines classified correctly")

print("\n2. Three steps on the exponential loss (breast cancer data, Wolberg et al.)")
X, y = load_breast_cancer(return_X_y=True)
X = (X - X.mean(axis=0)) / X.std(axis=0)
problem = of.Problem(X, y, "exponential", of.penalty("ridge", strength=0.01))
print(f"   {'step':<8}{'status':<9}{'iterations':>10}{'objective':>13}{'gap':>9}")
for step in ("gd", "newton", "mm"):
    fit = of.solve(problem, step)
    print(f"   {step:<8}{fit.status:<9}{fit.iterations:>10}{fit.objective:>13.8f}{fit.gap:>9.0e}")

print("\n3. A simulated complex channel, with one sample in ten hit by interference")
rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3, 2)) @ [1, 1j]
taps = np.array([1 + 0.5j, -0.3j, 0.1])
y = X @ taps + 0.05 * rng.normal(size=(400, 2)) @ [1, 1j]
y[::10] += 20 * np.exp(2j * np.pi * rng.random(40))
for name, loss in (("squared", "squared"), ("huber", of.loss("huber", delta=0.1))):
    fit = of.solve(of.Problem(X, y, loss, intercept=False))
    print(f"   {name:<8}error in the taps {of.norm(fit.coef - taps):.4f}")
