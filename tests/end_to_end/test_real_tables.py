"""Default solves on real tables as users hold them."""

import pytest

from tests import real_sweep


@pytest.mark.parametrize("seed", range(20))
def test_a_fit_on_a_real_table_finishes_and_claims_only_what_is_true(seed):
    assert not real_sweep.faults(real_sweep.real_case(seed)[1], with_reference=True)[1]
