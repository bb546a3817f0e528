import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist

import optframe as of
from optframe.estimators import VDA, Classifier

AWKWARD = [r"$\undefined{$", "_hidden", "cost in $ and $"]
rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
Y = X @ [3, -2, 1] + rng.normal(size=60)
LABELS = np.array(AWKWARD)[X.argmax(axis=1)]


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    """Render the figure, which fails on broken mathtext, and return what the legend shows."""
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert all(f">{text}</text>" in svg.getvalue() for text in texts)
    return texts


@pytest.mark.parametrize("by", ["iteration", "time"])
def test_convergence_draws_each_gap(ax, by):
    problem = of.Problem(X, Y, "huber", of.penalty("ridge", strength=0.01))
    results = dict(
        zip(AWKWARD, (of.solve(problem, s) for s in ("newton", "gd", "mm")), strict=True)
    )
    assert of.plot.convergence(results, by=by, ax=ax) is ax
    assert legend(ax) == AWKWARD
    for line, result in zip(ax.lines, results.values(), strict=True):
        x = result.history.time if by == "time" else np.arange(result.iterations + 1)
        np.testing.assert_allclose(line.get_xydata(), np.c_[x, result.history.gap], atol=1e-15)
        assert line.get_ydata().min() > 0
        assert line.get_linestyle() == "-"


def test_a_result_without_a_gap_is_dashed_and_a_second_call_extends_the_legend(ax):
    result = of.solve(of.Problem(X, Y, "cauchy"))
    of.plot.convergence({"second": result}, ax=of.plot.convergence({"first": result}, ax=ax))
    assert ax.lines[0].get_linestyle() == "--"
    assert ax.lines[0].get_ydata()[0] == pytest.approx(np.ptp(result.history.objective))
    assert legend(ax) == ["first", "second"]


def test_without_axes_a_plot_makes_its_own():
    matplotlib.use("Agg")
    result = of.solve(of.Problem(X, Y, "squared"))
    first, second = of.plot.convergence(result), of.plot.convergence([result, result])
    assert first.figure is not second.figure
    assert (len(first.lines), len(second.lines)) == (1, 2)
    pyplot.close("all")


def test_the_majorizer_of_a_tube(ax):
    loss = of.loss("epsilon_insensitive", epsilon=1)
    assert of.plot.majorizer(loss, 5, y=2, span=(-3, 7), ax=ax) is ax
    (p, values), (_, bounds) = ax.lines[0].get_data(), ax.lines[1].get_data()
    assert (p[0], p[-1]) == (-3, 7)
    np.testing.assert_allclose(values, np.maximum(np.abs(p - 2) - 1, 0))
    np.testing.assert_allclose(bounds, (p - 2) ** 2 / 6 + 0.5)


@pytest.mark.parametrize("at", [0, 1, -2.5])
@pytest.mark.parametrize(
    "loss", ["absolute", "exponential", "gamma", "hinge", "multinomial", "quantile", "tukey", "vda"]
)
def test_a_majorizer_lies_above_its_loss_and_touches(ax, loss, at):
    of.plot.majorizer(loss, at, ax=ax)
    (p, values), (_, bounds) = ax.lines[0].get_data(), ax.lines[1].get_data()
    assert p[0] < at < p[-1]
    assert (bounds >= values - 1e-12).all()
    assert bounds[p == at] == pytest.approx(values[p == at])


def test_a_path_names_its_features(ax):
    path = of.path(of.Problem(pd.DataFrame(X, columns=AWKWARD), Y, "squared", "l1"), [9, 1, 0])
    assert of.plot.path(path, ax=ax) is ax
    assert legend(ax) == AWKWARD
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], path.coefs.T)
    assert ax.get_xlim()[0] > 9 > 0 >= ax.get_xlim()[1]


def test_a_wide_complex_path_shows_moduli_and_names_only_the_largest(ax):
    rng = np.random.default_rng(1)
    path = of.path(of.Problem(rng.normal(size=(60, 25)), Y * (1 + 1j), "squared", "ridge"), count=4)
    of.plot.path(path, ax=ax)
    assert len(legend(ax)) == 10
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    np.testing.assert_allclose(np.sort(drawn[~np.isnan(drawn)]), np.sort(np.abs(path.coefs), None))


def test_the_cross_validation_curve(ax):
    found = of.cross_validate(of.Problem(X, Y, "squared", "l1"), count=6)
    assert of.plot.cross_validation(found, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata().T, [found.strengths, found.scores.mean(0)])
    assert ax.lines[1].get_xdata()[0] == found.best_strength
    assert legend(ax)[1] == f"best: {found.best_strength:.3g}"


def test_the_simplex_keeps_distances(ax):
    model = VDA().fit(X, LABELS)
    assert of.plot.simplex(model, X, LABELS, ax=ax) is ax
    assert legend(ax) == sorted(AWKWARD)
    corners = np.concatenate([line.get_xydata() for line in ax.lines[1::2]])
    for label, dots, corner, ball in zip(
        model.classes_, ax.lines[::2], corners, ax.patches[1:], strict=True
    ):
        expected = cdist(model.transform(X[label == LABELS]), model.vertices_)
        np.testing.assert_allclose(cdist(dots.get_xydata(), corners), expected)
        np.testing.assert_allclose(cdist(ball.get_xy(), [corner]), np.sqrt(3) / 2)


@pytest.mark.parametrize(("count", "classes"), [(2, None), (4, None), (4, [3, 1])])
def test_the_simplex_of_other_numbers_of_classes(ax, count, classes):
    y = np.arange(60) % count
    of.plot.simplex(of.solve(of.Problem(X, y, "vda", "ridge")), X, y, classes=classes, ax=ax)
    assert legend(ax) == [str(label) for label in classes or range(min(count, 3))]
    corners = np.concatenate([line.get_xydata() for line in ax.lines[1::2]])
    np.testing.assert_allclose(pdist(corners), np.sqrt(2 * count / (count - 1)))
    assert len(ax.lines[0].get_xdata()) == 60 // count


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: of.plot.convergence([]), "no results"),
        (lambda: of.plot.convergence([1.0]), "optframe.solve returns"),
        (lambda: of.plot.convergence([], by="epoch"), "'iteration' or 'time'"),
        (lambda: of.plot.majorizer("logistic", 0, y=0), r"-1 or \+1"),
        (lambda: of.plot.path([]), "optframe.path returns"),
        (lambda: of.plot.simplex(Classifier().fit(X, Y > 0), X, Y > 0), "fitted VDA"),
        (lambda: of.plot.simplex(VDA(), X, LABELS), "fitted VDA"),
        (lambda: of.plot.simplex(VDA().fit(X, LABELS), X, Y > 0), "y has the label"),
        (lambda: of.plot.simplex(VDA().fit(X, LABELS), X, LABELS, classes=[1, 2]), "two or three"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()
