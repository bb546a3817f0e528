"""A saved result comes back the same, and a file that is not one is refused."""

import datetime
import decimal
import io
import json
import os
import pickle
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optframe as of

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 2))
y = X @ [1, -1] + rng.normal(size=40)
RESULT = of.solve(of.Problem(X, y, of.loss("huber", delta=2.0)))


@dataclass(frozen=True)
class Normal(of.Likelihood):
    sigma: float | None = None
    fitted = {"sigma": "positive"}  # noqa: RUF012

    def value(self, p, y):
        return (p - y) ** 2 / (2 * self.sigma**2) + np.log(self.sigma)

    def gradient(self, p, y):
        return (p - y) / self.sigma**2


@pytest.fixture
def path(tmp_path):
    RESULT.save(tmp_path / "fit.zip")
    return tmp_path / "fit.zip"


def rewrite(path, members=None, compression=zipfile.ZIP_STORED, **fields):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    content["result.json"] = json.dumps(json.loads(content["result.json"]) | fields)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (content | (members or {})).items():
            archive.writestr(name, data)


FRAME = pd.DataFrame({"x": X[:, 0], "band": pd.cut(X[:, 1], 3), "k": pd.Categorical([1, 2] * 20)})
PROBLEMS = {
    "scale": (X, y, "huber"),
    "no gap": (X, y, of.loss("cauchy", scale=2)),
    "single": (X.astype("f"), y.astype("f"), of.loss("quantile", tau=np.float32(0.25))),
    "complex": (X + 1j * X[::-1], np.c_[y, y**2], "squared"),
    "factors": (FRAME, np.exp(y), "tweedie"),
    "classes": (X, np.digitize(y, [-1, 1]), "multinomial"),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_everything_comes_back(name, path):
    result, rows = of.solve(of.Problem(*PROBLEMS[name])), PROBLEMS[name][0]
    result.save(str(path))
    loaded = of.load(str(path))
    for field in ("loss", "objective", "gap", "status", "message", "feature_names", "columns"):
        assert getattr(loaded, field) == getattr(result, field)
    for field in ("objective", "gap", "time"):
        np.testing.assert_array_equal(
            getattr(loaded.history, field), getattr(result.history, field)
        )
    np.testing.assert_array_equal(loaded.predict(rows), result.predict(rows), strict=True)
    assert type(loaded.intercept) is type(result.intercept)
    assert repr(loaded) == repr(result)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["nö", "yes"]),
        np.array(["no", "yes"], object),
        np.array(["no", "yes"], "T"),
        np.array([b"no", b"yes"], object),
        np.array([False, True]),
        np.array([2**70, 2**71]),
        np.array(["2020", "2021"], "M8[D]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([datetime.time(1), datetime.time(2)]),
        np.array([datetime.timedelta(1), datetime.timedelta(2, 5)]),
        np.array([decimal.Decimal("0.1"), decimal.Decimal("0.2")]),
        np.asarray(pd.date_range("2020", periods=2, tz="UTC")),
        np.asarray(pd.interval_range(0, 2)),
        np.fromiter([(1, "a"), (1, "b")], object),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_of_any_usual_type(labels, path):
    result = of.solve(of.Problem(X, labels[1 * (y > 0)], "logistic"))
    result.save(path)
    assert of.load(path).predict(X).tolist() == result.predict(X).tolist()


def test_an_unregistered_loss_is_given_again_and_gets_its_fitted_values(path):
    result = of.solve(of.Problem(X, y, Normal()))
    result.save(path)
    with pytest.raises(ValueError, match=r"Normal, is not registered.*loss="):
        of.load(path)
    with pytest.raises(ValueError, match="Normal, not Squared"):
        of.load(path, loss="squared")
    assert of.load(path, loss=Normal()).loss == result.loss != Normal()


def test_a_plugin_must_be_present(path):
    @of.hookimpl
    def optframe_losses():
        return {"normal": lambda sigma=None: Normal(sigma)}

    of.registry.register(optframe_losses, "mine")
    try:
        replace(RESULT, loss=Normal(2.0)).save(path)
        assert of.load(path).loss == Normal(2.0)
    finally:
        of.registry.unregister("mine")
    with pytest.raises(ValueError, match="'normal' comes from the plugin mine"):
        of.load(path)


def test_a_formula_needs_trust_and_loading_does_not_run_it(path):
    result = of.solve(of.Problem.from_formula("y ~ x + band", FRAME.assign(y=y), "squared"))
    marker = path.with_name("ran")
    text = f"y ~ I(open({str(marker)!r}, 'w').close())"
    replace(result, formula=replace(result.formula, text=text)).save(path)
    with pytest.raises(ValueError, match="trusted=True"):
        of.load(path)
    assert of.load(path, trusted=True).formula.levels == result.formula.levels
    assert not marker.exists()


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    with pytest.raises(TypeError, match="cannot hold"):
        replace(RESULT, classes=np.array([object(), object()])).save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*fit\.zip"):
        replace(RESULT, message="new").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_file_private(path):
    path.chmod(0o600)
    before = path.stat().st_mode
    RESULT.save(path)
    assert path.stat().st_mode == before


def test_truncated_and_damaged_files(path):
    whole = path.read_bytes()
    for length in range(1, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            of.load(path)
    place = whole.index(RESULT.coef.tobytes())
    path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    with pytest.raises(ValueError, match="damaged"):
        of.load(path)


def test_foreign_and_newer_files(path):
    rewrite(path, version=2, written_by="9.0", coef="anything")
    with pytest.raises(ValueError, match=r"version 2 .* newer optframe \(9.0\)"):
        of.load(path)
    np.savez(other := io.BytesIO(), coef=X)
    for content in (other.getvalue(), pickle.dumps(RESULT), b"x,y\n1,2"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a result saved by optframe"):
            of.load(path)
    with pytest.raises(FileNotFoundError):
        of.load(path.with_name("absent"))


def npy(header, body=b""):
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), {"fortran_order": False, **header})
    return stream.getvalue() + body


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"members": {"0.npy": npy({"descr": "|O", "shape": (1,)}, pickle.dumps(1))}}, "pickled"),
        ({"members": {"0.npy": npy({"descr": "<f8", "shape": (10**13,)})}}, "has 0 entries"),
        ({"members": {"0.npy": bytes(10**7)}, "compression": zipfile.ZIP_DEFLATED}, "expand"),
        ({"coef": {"eval": "1"}}, "KeyError"),
        ({"coef": [1, 2]}, "list in place of ndarray"),
        ({"feature_names": ["one"]}, "names do not match"),
        ({"classes": {"objects": ["a", "b"]}}, "loss does not match"),
        ({"status": "fine"}, "Status"),
    ],
)
def test_malformed_files(path, changes, cause):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match=f"damaged.*{cause}"):
        of.load(path)


# These files were written by version 1 of the format. Never rewrite them: add others.
SAMPLES = Path(__file__).with_name("samples")


def test_the_sample_of_a_classifier_still_opens():
    result = of.load(SAMPLES / "1-classifier.zip")
    assert (result.status, result.gap, result.iterations) == ("optimal", 1e-12, 1)
    assert result.history.objective.tolist() == [0.75, 0.5]
    rows = pd.DataFrame({"site": pd.Categorical(["south", "north"]), "dose": [1.0, -2.0]})
    assert result.decision(rows).tolist() == [1.75, -0.75]
    assert result.predict(rows).tolist() == ["yes", "nö"]
    np.testing.assert_allclose(result.probabilities(rows)[0, 1], 1 / (1 + np.exp(-1.75)))


def test_the_sample_of_a_complex_fit_still_opens():
    result = of.load(SAMPLES / "1-complex.zip")
    assert (result.loss, result.gap, result.coef.dtype) == (of.loss("huber", delta=2.5), None, "F")
    assert result.predict(np.array([[1.0, 1j]]), offset=1).tolist() == [[2 + 2j, 3j]]


def test_the_sample_of_a_formula_still_opens():
    result = of.load(SAMPLES / "1-formula.zip", trusted=True)
    rows = pd.DataFrame({"x": [5.0], "site": ["south"], "years": [3.0]})
    np.testing.assert_allclose(result.predict(rows), 3 * np.exp(0.25 + 0.5 * (5 - 2) + 1))


@pytest.mark.parametrize("loss", ["ordinal", "negative_binomial", "tukey"])
def test_fitted_parameters_come_back_and_serve_infer(loss, path):
    problem = of.Problem(X, np.digitize(y, [-1, 0, 1]) ** 3 + (loss == "tukey") * y, loss)
    (result := of.solve(problem)).save(path)
    assert of.load(path).loss == result.loss
    np.testing.assert_array_equal(of.infer(problem, of.load(path)).cov, of.infer(problem).cov)


@pytest.mark.parametrize("shape", [(), (2, 2, 2)])
def test_the_minimiser_of_a_function(shape, path):
    problem = of.Problem.from_function(
        lambda x: np.sum((x - 1) ** 2), np.zeros(shape), lambda x: 2 * (x - 1)
    )
    of.solve(problem).save(path)
    np.testing.assert_allclose(of.load(path, loss=problem.loss).coef, np.ones(shape), strict=True)


def test_the_fits_of_a_path_keep_their_formula(path):
    table = FRAME.assign(y=y)
    fits = of.path(of.Problem.from_formula("y ~ scale(x) + band", table, "squared", "l1"), count=3)
    fits[-1].save(path)
    loaded = of.load(path, trusted=True)
    np.testing.assert_array_equal(loaded.predict(table), fits[-1].predict(table))
