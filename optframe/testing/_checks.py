"""From a part to its laws, as a list, as one call or as pytest cases."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from hypothesis.strategies import SearchStrategy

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
from optframe.testing._law import Law
from optframe.testing._loss_laws import loss_laws
from optframe.testing._majorizer_laws import majorizer_laws
from optframe.testing._penalty_laws import penalty_laws
from optframe.testing._step_laws import step_laws

_LAWS: dict[type, Callable[..., Iterable[Law]]] = {
    Loss: loss_laws,
    Penalty: penalty_laws,
    StepRule: step_laws,
    StoppingCriterion: criterion_laws,
}


def laws(part: Any, *, seed: int = 0, shrink: bool = True, **options: Any) -> list[Law]:
    """Return the laws that apply to a part, each a callable with a `name`.

    `part` is an object or a registered name, a `(majorizer, loss)` pair or an `(inner, norm)` pair.
    `options` are the extra keywords of `check_penalty` and `check_step`.
    """
    label, found = _find(_named(part) if isinstance(part, str) else part, options)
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
            raise TypeError(f"{part.label} needs its loss: give the pair (majorizer, loss)")
        case type() if issubclass(part, Part):
            raise TypeError(f"give an instance, {part.__name__}(), not the class")
    for kind, find in _LAWS.items():
        if isinstance(part, kind):
            return part.label, find(part, **options)  # type: ignore[attr-defined]
    raise TypeError(f"{part!r} is no loss, penalty, step rule, criterion or (majorizer, loss) pair")


def _check(part: Any, seed: int, **options: Any) -> None:
    __tracebackhide__ = True
    for law in laws(part, seed=seed, **options):
        law()


def check_loss(loss: str | Loss, *, seed: int = 0) -> None:
    """Raise `AssertionError` at the first law that a loss, or its own majorizer, breaks."""
    _check(registry.loss(loss), seed)


def check_majorizer(majorizer: str | Majorizer, loss: str | Loss, *, seed: int = 0) -> None:
    """Raise `AssertionError` at the first law that a majorizer of this loss breaks."""
    _check((registry.majorizer(majorizer), loss), seed)


def check_penalty(
    penalty: str | Penalty, *, seed: int = 0, shape: tuple[int, ...] | None = None
) -> None:
    """Raise `AssertionError` at the first law that a penalty breaks.

    `shape` is that of W. By default it is a small one that the penalty accepts.
    """
    _check(registry.penalty(penalty), seed, shape=shape)


def check_step(
    step: str | StepRule, *, seed: int = 0, problems: SearchStrategy[Problem] | None = None
) -> None:
    """Raise `AssertionError` at the first law that a step rule breaks.

    `problems` replaces the standard ones, for a rule that is made for a loss of your own.
    """
    _check(registry.step(step), seed, problems=problems)


def check_criterion(criterion: str | StoppingCriterion, *, seed: int = 0) -> None:
    """Raise `AssertionError` at the first law that a stopping criterion breaks."""
    _check(registry.criterion(criterion), seed)


def check_inner_product(
    inner: Callable[..., Any] = algebra.inner,
    norm: Callable[..., Any] = algebra.norm,
    *,
    seed: int = 0,
) -> None:
    """Raise `AssertionError` unless these are a Hermitian inner product and its norm."""
    _check((inner, norm), seed)


def parametrize_laws(*parts: Any, seed: int = 0) -> Any:
    """Return a pytest mark that runs `def test_law(law): law()` once for each part and law."""
    pytest = import_extra("pytest", "pytest", "parametrize_laws")
    found = [law for part in parts for law in laws(part, seed=seed)]
    return pytest.mark.parametrize("law", found, ids=[f"{law.part}-{law.name}" for law in found])
