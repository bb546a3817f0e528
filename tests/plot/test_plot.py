import io
import re
import runpy
from pathlib import Path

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
PLAIN = of.Problem(X, Y, "squared")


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


@pytest.mark.parametrize("by", ["iteration", "time", "passes"])
def test_convergence_draws_each_rules_iterates_against_one_optimum(ax, by):
    problem = of.Problem(X, Y, "squared", of.penalty("ridge", strength=0.01))
    rules = "newton", of.step("gd", rate=0.1), of.step("newton", rate=0.5)
    found = of.compare(problem, dict(zip(AWKWARD, rules, strict=True)))
    assert of.plot.convergence(found, by=by, ax=ax) is ax
    assert legend(ax) == AWKWARD
    for line, trace in zip(ax.lines, found.traces.values(), strict=True):
        x = np.arange(len(trace.time)) if by == "iteration" else getattr(trace, by)
        excess = trace.objective - found.optimum
        np.testing.assert_allclose(line.get_xydata(), np.c_[x, excess], atol=1e-14)
        assert line.get_ydata().min() > 0
    assert ax.texts[-1].get_text() == "rate 0.25"


def test_plain_results_share_the_lowest_objective_and_a_second_call_extends_the_legend(ax):
    problem = of.Problem(X, Y, "squared", of.penalty("ridge", strength=0.01))
    early = of.solve(problem, of.step("newton", rate=0.5), of.stop.MaxIterations(12))
    of.plot.convergence({"early": early, "best": (best := of.solve(problem))}, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), early.history.objective - best.objective)
    of.plot.convergence({"given": early}, optimum=1, ax=ax)
    np.testing.assert_allclose(ax.lines[2].get_ydata(), early.history.objective - 1)
    assert legend(ax) == ["early", "best", "given"]


def test_surrogates_touch_lie_above_and_lead_to_the_next(ax):
    y = np.array([0, 1, 2, 6, 9])
    of.plot.surrogates(of.Problem(np.ones((5, 1)), y, "absolute", intercept=False), 8, ax=ax)
    (x, objective), at = ax.lines[0].get_data(), 8
    np.testing.assert_allclose(objective, abs(x[:, None] - y).mean(axis=1))
    for bound, ring in zip(ax.lines[1::4], ax.lines[4::4], strict=True):
        gaps = abs(at - y)
        np.testing.assert_allclose(
            bound.get_ydata(), ((x[:, None] - y) ** 2 / gaps + gaps).mean(1) / 2
        )
        at = np.average(y, weights=1 / gaps)
        assert ring.get_xdata()[0] == pytest.approx(at)
    assert legend(ax)[-1] == "surrogate 3"


def test_newtons_quadratic_is_taylors(ax):
    problem = of.Problem.from_function(lambda x: np.exp(x) - 3 * x, 0, lambda x: np.exp(x) - 3)
    of.plot.newton(problem, steps=1, ax=ax)
    x, heights = ax.lines[1].get_data()
    np.testing.assert_allclose(heights, 1 - 2 * x + x**2 / 2, atol=1e-8)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[2, -1]])


@pytest.mark.parametrize(
    ("problem", "place", "labels"),
    [
        (of.Problem(X[:, :2], Y, "squared", intercept=False), lambda s: s.coef, "coef[1]"),
        (of.Problem(X[:, :1] + 2, Y, "squared"), lambda s: [s.coef[0], s.intercept], "intercept"),
        (
            of.Problem(X[:, :1], (1 + 2j) * Y, "squared", intercept=False),
            lambda s: s.coef.view(float),
            "imaginary part",
        ),
    ],
)
def test_iterates_lie_on_the_objectives_contours(ax, problem, place, labels):
    rule, states = of.step("gd", rate=0.1), []
    of.plot.iterates(problem, {AWKWARD[0]: rule}, stop=of.stop.MaxIterations(6), ax=ax)
    of.solve(problem, rule, of.stop.MaxIterations(6), callback=states.append)
    np.testing.assert_allclose(ax.lines[0].get_xydata()[1:], [place(state) for state in states])
    assert (ax.get_ylabel(), legend(ax)) == (labels, AWKWARD[:1])
    (contours,) = ax.collections
    a, b = contours.get_paths()[5].vertices[0]
    coef = (
        [a] if problem.design.intercept else [a + 1j * b] if problem.dtype.kind == "c" else [a, b]
    )
    assert problem.point(coef, b).objective == pytest.approx(contours.levels[5], rel=1e-2)


@pytest.mark.parametrize(
    "fit", [lambda X, y: of.solve(of.Problem(X, y, "logistic")), Classifier().fit]
)
def test_a_boundary_is_where_the_classifier_changes_its_mind(ax, fit):
    frame, y = pd.DataFrame(X[:, :2], columns=AWKWARD[::2]), np.where(Y > 0, *AWKWARD[:2])
    model = fit(frame, y)
    assert of.plot.boundary(model, frame, y, ax=ax) is ax
    assert legend(ax) == sorted(AWKWARD[:2])
    edge = pd.DataFrame(ax.collections[-1].get_paths()[0].vertices, columns=frame.columns)
    assert (model.predict(edge + np.array([0.02, -0.02])) == AWKWARD[0]).all()
    assert (model.predict(edge - np.array([0.02, -0.02])) == AWKWARD[1]).all()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["plots.md", "tutorial-step.md"])
def test_the_manual_draws_each_of_its_pictures(page):
    docs = Path(__file__).parents[2] / "docs"
    figures = runpy.run_path(str(docs / "figures.py"))["figures"]
    drawn = {address for address, figure in figures(docs / page) if figure.axes[0].has_data()}
    assert drawn == set(re.findall(r"\]\((figures/\S+)\)", (docs / page).read_text("utf-8")))
    assert all((docs / address).is_file() for address in drawn)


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
        (lambda: of.plot.convergence(of.solve(PLAIN), by="passes"), "only optframe.compare"),
        (lambda: of.plot.surrogates(PLAIN), "one real coefficient"),
        (lambda: of.plot.iterates(PLAIN), "two real parameters"),
        (lambda: of.plot.boundary(of.solve(PLAIN), X, Y), "class labels"),
        (lambda: of.plot.boundary(VDA().fit(X, LABELS), X, LABELS), "two real columns"),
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
