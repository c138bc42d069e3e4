"""Runs every block of docs/tutorials.md, with less training than the page asks for."""

import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs/tutorials.md").read_text(encoding="utf-8")
TUTORIALS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
QUICKER = {
    "--minutes 3": "--minutes 0.05 --epochs 2",
    "--count 24": "--count 4",
    "steps_per_epoch = 300": "steps_per_epoch = 2",
}


@pytest.mark.parametrize("title", TUTORIALS)
def test_a_tutorial_runs_and_makes_what_it_says(cli, title):
    text = TUTORIALS[title]
    for slow, quick in QUICKER.items():
        text = text.replace(slow, quick)
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml":
            Path(block.split("\n")[0].removeprefix("# ")).write_text(block)
        elif language == "python":
            exec(block, {})
        for command in block.splitlines() if language == "sh" else ():
            ran = cli(*shlex.split(command, comments=True)[1:])
            assert ran.code == 0, ran.err
    promised = re.findall(r"Open `([^`]+)`", text)
    assert promised and all(Path(name).stat().st_size for name in promised)
