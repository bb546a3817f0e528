"""Why the squared loss misclassifies where the exponential does not.

The squared loss charges a row for being too far on the right side. A cluster of easy positives
therefore drags the boundary towards itself, across rows that were classified well. The exponential
loss of such rows is almost zero, so they leave the boundary where it was.
"""

import numpy as np

import optframe as of

rng = np.random.default_rng(0)
near = np.r_[rng.uniform(-3, -0.5, 100), rng.uniform(0.5, 3, 50)]
with_easy_rows = np.r_[near, rng.uniform(20, 30, 30)]
ridge = of.penalty("ridge", strength=1e-3)

errors = {}
print(f"{'data':<16}{'loss':<13}{'boundary':>9}{'errors':>8}")
for data, x in (("two clusters", near), ("with easy rows", with_easy_rows)):
    for loss in ("squared", "exponential"):
        result = of.solve(of.Problem(x[:, None], np.sign(x), loss, ridge))
        errors[data, loss] = np.sum(np.sign(result.decision(x[:, None])) != np.sign(x))
        boundary = -result.intercept / result.coef[0]
        print(f"{data:<16}{loss:<13}{boundary:>9.2f}{errors[data, loss]:>8}")

assert errors["with easy rows", "squared"] > errors["with easy rows", "exponential"] == 0
