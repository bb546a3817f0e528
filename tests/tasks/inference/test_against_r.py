"""Estimates, errors and tests agree with R's on real tables."""

import json

import numpy as np
import pytest

import optframe as of
from tests.tasks.inference.r_cases import CASES, FIGURES

IN_R = json.loads(FIGURES.read_text())


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_r(name):
    case, wanted = CASES[name], IN_R[name]
    problem, clusters = case.problem()
    result = of.solve(problem)
    for kind in case.errors:
        options = {"clusters": clusters} if kind == "clustered" else {"cov": kind}
        found = of.infer(problem, result, weights=case.weights, **options)
        # sandwich() has no entry for glm.nb's theta, which comes last.
        errors = found.errors[: len(wanted[kind])]
        np.testing.assert_allclose(errors, wanted[kind], rtol=1e-5, err_msg=kind)
        np.testing.assert_allclose(found.estimates, wanted["estimates"], rtol=1e-5, atol=1e-7)
        for figure in case.figures if kind == "model" else ():
            # A tiny p-value magnifies the error of its statistic.
            ours, theirs = getattr(found, figure), wanted[figure]
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-7, err_msg=figure)
