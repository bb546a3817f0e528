"""scikit-learn estimators: thin layers over `solve`."""

from optframe.numerics.checks import import_extra

import_extra("sklearn", "scikit-learn", "optframe.estimators")

from optframe.estimators._cv import ClassifierCV, RegressorCV  # noqa: E402
from optframe.estimators._linear import Classifier, Regressor  # noqa: E402
from optframe.estimators._vda import VDA  # noqa: E402

__all__ = ["VDA", "Classifier", "ClassifierCV", "Regressor", "RegressorCV"]
