"""The examples of the reference and of the first steps."""

import doctest
import importlib
import re

import jax
import pytest
from helpers import ROOT

import evorep
from evorep import closed_loop, evolution, maze, social

WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "evorep").rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_docstrings_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, runner, tried = importlib.import_module(name), doctest.DocTestRunner(), 0
    # One by one, since doctest's own search passes over what `jit` has wrapped.
    for holder in (module, *(x for x in vars(module).values() if getattr(x, "__module__", None) == name)):
        names = {"jax": jax, "evorep": evorep, "social": social, "maze": maze}
        tried += runner.run(doctest.DocTestParser().get_doctest(holder.__doc__ or "", names, name, None, 0)).attempted
    assert not runner.failures and tried == (ROOT / module.__file__).read_text().count(">>> ")


def test_every_public_name_is_explained():
    public = [(name, getattr(x, name)) for x in (evorep, closed_loop, evolution, maze, social) for name in x.__all__]
    assert not [name for name, x in public if not x.__doc__ or x.__doc__.startswith(f"{name}(")]


@pytest.mark.slow
def test_the_first_experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "start.md").read_text(), re.DOTALL))
    exec(code.replace('"replicates=6"', '"generations=100"'), names := {})
    assert names["runs"].interchange.between(0, 1).tolist() == [True] * 3
    assert (tmp_path / "cost/figures/sweep-finding.png").exists() and (tmp_path / "curves.png").exists()
