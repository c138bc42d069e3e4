from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

from lumecho.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def threaded_kernels(request, monkeypatch):
    """`make test` gives each of its processes one thread, but the kernels must be tried on several."""
    if request.path.parent.name in ("physics", "reconstruction", "restoration"):
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here, capsys):
    """Run the command in an empty folder: one string is split at its spaces."""

    def run(*arguments):
        code = main(arguments[0].split() if len(arguments) == 1 else list(map(str, arguments)))
        return Ran(code, *capsys.readouterr())

    return run
