"""Discovery and look-up. Installed plugins are real dist-info folders on a scratch path."""

import functools
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import optframe as of
from optframe.registry.discovery import Catalogue
from optframe_plugins import Huber, Ridge

GOOD = """
import optframe as of

class Mine(of.Loss):
    origin = __name__
    def value(self, p, y): return (p - y) ** 2
    def gradient(self, p, y): return 2 * (p - y)

@of.hookimpl
def optframe_losses():
    return {"mine": Mine}
"""


@dataclass(frozen=True)
class Scaled(of.Loss):
    factor: float

    def value(self, p, y):
        return self.factor * (p - y) ** 2

    def gradient(self, p, y):
        return 2 * self.factor * (p - y)


def offering(**losses):
    return SimpleNamespace(optframe_losses=of.hookimpl(lambda: losses))


@pytest.fixture(autouse=True)
def fresh_catalogue(monkeypatch):
    monkeypatch.setattr(of.registry, "_catalogue", Catalogue())


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a one-module distribution, ahead of those before it on the path."""
    modules = []

    def install(module, source, entry="plugin"):
        folder = tmp_path / module
        info = folder / f"{module}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[optframe]\n{entry} = {module}\n")
        (folder / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def python(code):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def errors():
    return {plugin.label: plugin.error for plugin in of.registry.plugins() if plugin.error}


def test_built_ins_are_listed_by_kind():
    assert {"gd", "mm", "newton"} <= set(of.registry.names("step"))
    assert {"autodiff", "squared", "vda"} <= set(of.registry.names("loss"))
    assert "ridge" not in of.registry.names("loss")
    assert of.registry.names("penalty") == sorted(of.registry.names("penalty"))
    assert errors() == {}
    with pytest.raises(ValueError, match="kind must be one of"):
        of.registry.names("losses")


def test_a_name_builds_and_an_object_passes_through():
    assert of.loss("huber", delta=2) == Huber(2)
    ridge = Ridge(1.0)
    assert of.penalty(ridge) is ridge
    assert of.criterion("max_iterations", n=3) == of.stop.MaxIterations(3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: of.loss("hubber"), ValueError, "Did you mean 'huber'"),
        (lambda: of.step("GD"), ValueError, "Did you mean 'gd'"),
        (lambda: of.loss("ridge"), ValueError, "'ridge' is a penalty"),
        (lambda: of.loss(""), ValueError, "no loss is called ''"),
        (lambda: of.loss("nobody:huber"), ValueError, "optframe-mm/losses"),
        (lambda: of.loss("huber", delt=1), TypeError, "no parameter 'delt'. Did you mean 'delta'"),
        (lambda: of.loss("squared", name=1), TypeError, r"squared\(\) has no parameter 'name'"),
        (lambda: of.criterion("step_size"), TypeError, r"criterion\('step_size', tol=\.\.\.\)"),
        (lambda: of.loss("huber", delta="1"), TypeError, "delta must be one real number"),
        (lambda: of.loss("huber", delta=-1), ValueError, "delta must be"),
        (lambda: of.loss(Huber), TypeError, r"pass an instance, as in Huber\(\)"),
        (lambda: of.loss(Huber(1), delta=2), TypeError, "already built"),
        (lambda: of.loss(Ridge(1)), TypeError, "Ridge is a penalty"),
        (lambda: of.loss(lambda p, y: p), TypeError, "autodiff"),
        (lambda: of.step(None), TypeError, "optframe.StepRule, not NoneType"),
        (lambda: of.step(Huber), TypeError, "not the class Huber"),
    ],
)
def test_a_bad_request_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_nothing_is_loaded_until_a_name_is_asked_for(install):
    install("lazy_one", GOOD)
    code = """
        import sys, optframe as of
        loaded = lambda: [m in sys.modules for m in ("lazy_one", "optframe_plugins", "autograd")]
        of.criterion(of.stop.Optimal())
        print(loaded())
        of.loss("mine")
        print(loaded())
    """
    assert python(code).splitlines() == ["[False, False, False]", "[True, True, False]"]


def test_hooks_are_called_once(install):
    install("counted", GOOD.replace('return {"', 'calls.append(1); return {"') + "calls = []")
    for _ in range(3):
        of.loss("mine")
        of.registry.register(offering(scaled=Scaled), "notebook")
    assert sys.modules["counted"].calls == [1]


BROKEN = {
    "import": ("raise RuntimeError('no licence')", "RuntimeError: no licence"),
    "exit": ("raise SystemExit('goodbye')", "SystemExit: goodbye"),
    "syntax": ("def (", "SyntaxError"),
    "empty": ("", "no function marked"),
    "misspelt": (GOOD.replace("_losses", "_loses"), "Did you mean 'optframe_losses'"),
    "unmarked": (GOOD.replace("@of.hookimpl", ""), "needs the decorator"),
    "arguments": (GOOD.replace("losses()", "losses(registry)"), "registry"),
    "raises": (GOOD.replace('{"mine": Mine}', "1 / 0"), "ZeroDivisionError"),
    "none": (GOOD.replace('{"mine": Mine}', "None"), "must return a dict"),
    "list": (GOOD.replace('{"mine": Mine}', "[Mine]"), "must return a dict"),
    "key": (GOOD.replace('"mine"', "3"), "a name is a string"),
    "instance": (GOOD.replace(": Mine}", ": Mine()}"), "subclass of optframe.Loss"),
    "kind": (GOOD.replace("_losses", "_steps"), "subclass of optframe.StepRule"),
}


@pytest.mark.parametrize(("source", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_fails_alone_and_is_quoted(install, source, reason):
    install("a_broken", source)
    install("z_good", GOOD)
    result = of.solve(of.Problem([[1], [2]], [2, 4], "mine", intercept=False))
    assert result.coef == pytest.approx([2])
    assert list(errors()) == ["a_broken/plugin"]
    with pytest.raises(ValueError, match="a_broken/plugin failed to load") as caught:
        of.loss("absent")
    assert reason in str(caught.value)


@pytest.mark.parametrize("order", [("first", "second"), ("second", "first")])
def test_a_shared_name_names_both_in_either_order(install, order):
    for module in order:
        install(module, GOOD)
    with pytest.raises(ValueError, match="'first/plugin:mine' or 'second/plugin:mine'"):
        of.loss("mine")
    assert of.loss("first/plugin:mine").origin == "first"
    assert of.loss("second:mine").origin == "second"
    assert of.loss("huber", delta=1) == Huber(1)
    of.registry.block("first")
    assert of.loss("mine").origin == "second"


def test_a_built_in_cannot_be_shadowed_silently():
    of.registry.register(offering(huber=Scaled), "notebook")
    with pytest.raises(ValueError, match="'optframe-mm/losses:huber' or 'notebook:huber'"):
        of.loss("huber", delta=1)
    assert of.loss("optframe_mm:huber", delta=1) == Huber(1)


def test_one_class_offered_twice_is_no_clash():
    of.registry.register(offering(huber=Huber), "notebook")
    assert of.loss("huber", delta=1) == Huber(1)


def test_a_notebook_cell_can_be_run_again():
    cell, namespace = GOOD + "of.registry.register(optframe_losses, 'cell')", {"__name__": "main"}
    for _ in range(2):
        exec(cell, namespace)
        assert type(of.loss("mine")) is namespace["Mine"]
    of.registry.unregister("cell")
    assert "mine" not in of.registry.names("loss")
    with pytest.raises(ValueError, match="no plugin was registered as 'cell'"):
        of.registry.unregister("cell")


def test_an_object_registers_under_its_class_name():
    class Notebook:
        @of.hookimpl
        def optframe_losses(self):
            return {"double": functools.partial(Scaled, factor=2), "junk": lambda: 3}

    of.registry.register(Notebook())
    assert of.loss("Notebook:double") == Scaled(2)
    with pytest.raises(TypeError, match="plugin Notebook built 3 for the loss 'junk'"):
        of.loss("junk")


def test_a_faulty_registration_raises_and_keeps_the_last_good_one():
    of.registry.register(offering(scaled=Scaled), "cell")
    with pytest.raises(TypeError, match="must be a subclass"):
        of.registry.register(offering(scaled=Scaled(1)), "cell")
    with pytest.raises(TypeError, match="name must be"):
        of.registry.register("cell", offering(scaled=Scaled))
    assert of.loss("scaled", factor=3) == Scaled(3)


def test_a_blocked_plugin_is_never_imported(install):
    install("unwanted", GOOD, entry="short")
    of.registry.block("short")
    with pytest.raises(ValueError, match="unwanted/short is blocked"):
        of.loss("mine")
    assert "unwanted" not in sys.modules
    of.registry.unblock("short")
    assert of.loss("mine").origin == "unwanted"
    with pytest.raises(ValueError, match="Did you mean 'unwanted'"):
        of.registry.block("unwonted")


def test_the_environment_blocks_plugins(install, monkeypatch):
    install("crashes_hard", "import os; os._exit(3)")
    monkeypatch.setenv("OPTFRAME_BLOCK", "other, Crashes-Hard")
    assert python("import optframe as of; print(of.loss('squared'))") == "Squared()"


@pytest.mark.parametrize("first", ["", "import eager"])
def test_a_plugin_may_look_names_up_while_it_loads(install, first):
    source = GOOD.replace("class Mine", "INNER = of.step('mm')\nclass Mine")
    install("eager", source.replace('return {"', 'of.loss("squared"); return {"'))
    exec(first)
    assert of.loss("mine").origin == "eager"
    assert errors() == {}


def test_threads_that_race_to_the_first_look_up_all_succeed(install):
    install("slow", "import time; time.sleep(0.1)\n" + GOOD)

    def work(i):
        of.registry.register(offering(**{f"loss{i}": Scaled}), f"thread{i}")
        return of.loss("mine").origin, of.loss(f"loss{i}", factor=i)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(32))) == [("slow", Scaled(i)) for i in range(32)]


def test_an_import_and_a_look_up_in_two_threads_do_not_deadlock(install):
    prelude = "import __main__, time, optframe as of\n__main__.begun.set()\ntime.sleep(0.3)\n"
    install("eager", prelude + "of.step('mm')\n" + GOOD)
    code = """
        import threading, optframe as of
        begun = threading.Event()
        threading.Thread(target=__import__, args=["eager"]).start()
        begun.wait()
        print(of.loss("mine").origin)
    """
    assert python(code) == "eager"
