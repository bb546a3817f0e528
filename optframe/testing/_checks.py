"""From a part to its laws, as a list, as one call or as pytest cases."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from optframe import registry
from optframe.model.problem import Problem
from optframe.numerics import algebra
from optframe.numerics.checks import import_extra
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer
from optframe.parts.part import Part
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule
from optframe.testing._criterion_laws import criterion_laws
from optframe.testing._inner_laws import inner_laws
from optframe.testing._law import Law, outcome
from optframe.testing._loss_laws import loss_laws
from optframe.testing._majorizer_laws import majorizer_laws
from optframe.testing._penalty_laws import penalty_laws
from optframe.testing._runs import Problems, Shape, as_strategy
from optframe.testing._step_laws import step_laws

Given = Problem | Iterable[Problem] | Problems | None

_LAWS: dict[type, Callable[..., Iterable[Law]]] = {
    Loss: loss_laws,
    Penalty: penalty_laws,
    StepRule: step_laws,
    StoppingCriterion: criterion_laws,
}


class Report(dict[str, int]):
    """The laws that a part has passed, each with the number of cases that it judged."""

    def __repr__(self) -> str:
        return "\n".join(outcome(name, count) for name, count in self.items())


def laws(
    part: Any,
    *,
    seed: int = 0,
    shrink: bool = True,
    shape: Shape | None = None,
    problems: Given = None,
) -> list[Law]:
    """Return the laws that apply to a part, each a callable with a `name`.

    `part` is an object or a registered name, a `(majorizer, loss)` pair or an `(inner, norm)` pair.
    `problems` replace the standard ones: a problem, a list of them, or a strategy. `shape` is that
    of W in the standard ones, for a penalty, a step rule or a criterion.
    """
    part = _named(part) if isinstance(part, str) else part
    options: dict[str, Any] = {"problems": None if problems is None else as_strategy(problems)}
    if shape is not None:
        if problems is not None or not isinstance(part, Penalty | StepRule | StoppingCriterion):
            raise TypeError("a shape goes with a penalty, step rule or criterion, without problems")
        if len(shape) not in (1, 2) or min(shape) < 1:
            raise ValueError(f"the shape of W is (d,) or (d, k), not {shape}")
        options["shape"] = tuple(shape)
    label, found = _find(part, options)
    return [replace(law, part=label, seed=seed, shrink=shrink) for law in found]


def _named(name: str) -> Any:
    bare = name.rpartition(":")[2]
    kinds = [kind for kind in registry.KINDS if bare in registry.names(kind)]
    if len(kinds) > 1:
        raise ValueError(f"{name!r} is both a {kinds[0]} and a {kinds[1]}; give the object")
    # For an unknown name, the registry's error suggests near ones and lists failed plugins.
    return registry.resolve(kinds[0] if kinds else "loss", name)


def _find(part: Any, options: dict[str, Any]) -> tuple[str, Iterable[Law]]:
    match part:
        case (Majorizer() | str() as name, loss):
            majorizer, loss = registry.majorizer(name), registry.loss(loss)
            return f"{majorizer.label} for {loss.label}", majorizer_laws(majorizer, loss, **options)
        case (inner, norm) if callable(inner) and callable(norm) and not isinstance(inner, type):
            return getattr(inner, "__name__", "inner"), inner_laws(inner, norm, **options)
        case Majorizer():
            return part.label, majorizer_laws(part, None, **options)
        case type() if issubclass(part, Part):
            raise TypeError(f"give an instance, {part.__name__}(), not the class")
    for kind, find in _LAWS.items():
        if isinstance(part, kind):
            return part.label, find(part, **options)  # type: ignore[attr-defined]
    raise TypeError(f"{part!r} is no loss, penalty, step rule, criterion or (majorizer, loss) pair")


def _check(part: Any, **options: Any) -> Report:
    __tracebackhide__ = True
    report = Report()
    for law in laws(part, **options):
        report[law.name] = law()
    return report


def check_loss(loss: str | Loss, *, seed: int = 0, problems: Given = None) -> Report:
    """Raise `AssertionError` at the first law that a loss, or its own majorizer, breaks.

    With `problems`, the targets and further data are theirs.
    """
    return _check(registry.loss(loss), seed=seed, problems=problems)


def check_majorizer(
    majorizer: str | Majorizer,
    loss: str | Loss | None = None,
    *,
    seed: int = 0,
    problems: Given = None,
) -> Report:
    """Raise `AssertionError` at the first law that a majorizer breaks, on a loss or problems."""
    majorizer = registry.majorizer(majorizer)
    return _check(majorizer if loss is None else (majorizer, loss), seed=seed, problems=problems)


def check_penalty(
    penalty: str | Penalty, *, seed: int = 0, shape: Shape | None = None, problems: Given = None
) -> Report:
    """Raise `AssertionError` at the first law that a penalty breaks.

    W has the `shape`, or that of the `problems`, or else a small one that the penalty accepts.
    """
    return _check(registry.penalty(penalty), seed=seed, shape=shape, problems=problems)


def check_step(
    step: str | StepRule, *, seed: int = 0, shape: Shape | None = None, problems: Given = None
) -> Report:
    """Raise `AssertionError` at the first law that a step rule breaks.

    `problems` replace the standard ones, for a rule that is made for a loss or a function.
    """
    return _check(registry.step(step), seed=seed, shape=shape, problems=problems)


def check_criterion(
    criterion: str | StoppingCriterion,
    *,
    seed: int = 0,
    shape: Shape | None = None,
    problems: Given = None,
) -> Report:
    """Raise `AssertionError` at the first law that a stopping criterion breaks."""
    return _check(registry.criterion(criterion), seed=seed, shape=shape, problems=problems)


def check_inner_product(
    inner: Callable[..., Any] = algebra.inner,
    norm: Callable[..., Any] = algebra.norm,
    *,
    seed: int = 0,
    problems: Given = None,
) -> Report:
    """Raise `AssertionError` unless these are a Hermitian inner product and its norm."""
    return _check((inner, norm), seed=seed, problems=problems)


def parametrize_laws(*parts: Any, seed: int = 0, problems: Given = None) -> Any:
    """Return a pytest mark that runs `def test_law(law): law()` once for each part and law."""
    pytest = import_extra("pytest", "pytest", "parametrize_laws")
    found = [law for part in parts for law in laws(part, seed=seed, problems=problems)]
    return pytest.mark.parametrize("law", found, ids=[f"{law.part}-{law.name}" for law in found])
