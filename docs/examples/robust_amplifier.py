"""Model a simulated power amplifier from a capture that has bursts of interference.

The model is a memory polynomial: its columns are `x[n - q] |x[n - q]|^k`. Least squares spreads
each burst over all the coefficients; a robust loss of the complex residual's modulus does not.
"""

import numpy as np

import optframe as of

rng = np.random.default_rng(0)


def noise(n: int) -> of.Array:
    return rng.normal(size=(n, 2)) @ [1, 1j] / np.sqrt(2)


def delayed(x: of.Array, q: int) -> of.Array:
    return np.pad(x, (q, 0))[: len(x)]


def amplifier(x: of.Array) -> of.Array:
    """Compress the amplitude, turn the phase with the power, and add two echoes."""
    power = np.abs(x) ** 2
    distorted = x / np.sqrt(1 + 0.5 * power) * np.exp(0.3j * power / (1 + power))
    return distorted + 0.1j * delayed(distorted, 1) - 0.03 * delayed(distorted, 2)


def memory_polynomial(x: of.Array) -> of.Array:
    return np.stack([delayed(x * np.abs(x) ** k, q) for k in range(5) for q in range(3)], axis=1)


train, test = 0.4 * noise(4000), 0.4 * noise(4000)
captured = amplifier(train) + 0.002 * noise(4000)
for burst in rng.choice(3980, 10, replace=False):
    captured[burst : burst + 20] += noise(20)

losses = {
    "squared": of.loss("squared"),
    "absolute": of.loss("absolute"),
    "huber": of.loss("huber", delta=0.004),
    "tukey": of.loss("tukey", scale=0.02),
}
clean, decibels = amplifier(test), {}
print("Error on a clean test signal, relative to its power")
for name, loss in losses.items():
    result = of.solve(of.Problem(memory_polynomial(train), captured, loss, intercept=False))
    error = result.predict(memory_polynomial(test)) - clean
    decibels[name] = 20 * np.log10(of.norm(error) / of.norm(clean))
    print(f"{name:<10}{decibels[name]:7.1f} dB  ({result.status})")

assert max(decibels["absolute"], decibels["huber"], decibels["tukey"]) < decibels["squared"] - 20
