"""Property tests that find the bugs in a loss, majorizer, penalty, step rule or criterion."""

from optframe.numerics.checks import import_extra

import_extra("hypothesis", "hypothesis", "optframe.testing")

from optframe.testing import strategies  # noqa: E402
from optframe.testing._checks import (  # noqa: E402
    Report,
    check_criterion,
    check_inner_product,
    check_loss,
    check_majorizer,
    check_penalty,
    check_step,
    laws,
    parametrize_laws,
)
from optframe.testing._law import Law  # noqa: E402

__all__ = [
    "Law",
    "Report",
    "check_criterion",
    "check_inner_product",
    "check_loss",
    "check_majorizer",
    "check_penalty",
    "check_step",
    "laws",
    "parametrize_laws",
    "strategies",
]
