"""The built-in losses."""

from collections.abc import Callable

import optframe as of
from optframe_plugins.losses.amplitude import Amplitude
from optframe_plugins.losses.autodiff import Autodiff
from optframe_plugins.losses.binomial import Binomial
from optframe_plugins.losses.chebyshev import Chebyshev
from optframe_plugins.losses.cox.loss import Cox
from optframe_plugins.losses.deviance import Gamma, Tweedie
from optframe_plugins.losses.margin import Exponential, Hinge, Logistic, SquaredHinge
from optframe_plugins.losses.multinomial import Multinomial
from optframe_plugins.losses.negative_binomial import NegativeBinomial
from optframe_plugins.losses.ordinal import Ordinal
from optframe_plugins.losses.photons import poisson
from optframe_plugins.losses.quantile import Quantile
from optframe_plugins.losses.radial import (
    Absolute,
    EpsilonInsensitive,
    Squared,
    SquaredEpsilonInsensitive,
)
from optframe_plugins.losses.robust.losses import Cauchy, Huber, Tukey
from optframe_plugins.losses.vda import VDA


@of.hookimpl
def optframe_losses() -> dict[str, Callable[..., of.Loss]]:
    return {
        "absolute": Absolute,
        "amplitude": Amplitude,
        "autodiff": Autodiff,
        "binomial": Binomial,
        "cauchy": Cauchy,
        "chebyshev": Chebyshev,
        "cox": Cox,
        "epsilon_insensitive": EpsilonInsensitive,
        "exponential": Exponential,
        "gamma": Gamma,
        "hinge": Hinge,
        "huber": Huber,
        "logistic": Logistic,
        "multinomial": Multinomial,
        "negative_binomial": NegativeBinomial,
        "ordinal": Ordinal,
        "poisson": poisson,
        "quantile": Quantile,
        "squared": Squared,
        "squared_epsilon_insensitive": SquaredEpsilonInsensitive,
        "squared_hinge": SquaredHinge,
        "tukey": Tukey,
        "tweedie": Tweedie,
        "vda": VDA,
    }
