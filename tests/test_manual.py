import inspect
import re
from pathlib import Path

import lumecho
from lumecho.cli import app

ROOT = Path(__file__).parents[1]
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8").lower(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], page.name


def test_the_api_page_has_every_name_with_its_real_arguments():
    names = {*lumecho.__all__, *(command.callback.__name__ for command in app.registered_commands)} - {"__version__"}
    assert [name for name in names if not re.search(rf"`(lumecho\.)?{name}[`(]", API)] == []
    for name, arguments in re.findall(r"^\| `(\w+)\((.*?)\)` \|", API, re.MULTILINE):
        listed = set(re.findall(r"(?:^|, )\**([a-z_]+)", arguments))
        assert listed == set(inspect.signature(getattr(lumecho, name)).parameters) - {"raw"}, name
