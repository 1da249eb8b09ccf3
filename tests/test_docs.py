"""The manual's examples work, and it leaves nothing out.

A `python` block is run, and so is an `sh` block that follows `<!-- run -->`. The `sparserx` lines
of other `sh` blocks must parse, and a `toml` block must be a spec or part of one.
"""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

import sparserx
from sparserx.flow.cli import build_app
from sparserx.flow.spec import KEYS
from sparserx.flow.sweep.points import grid

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(build_app()).commands


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def section(page, heading):
    return text_of(page).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def command_lines(block):
    lines = block.replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:\$ )?(?:\S*/)?sparserx (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def check_spec(block, path):
    has_source = tomllib.loads(block).keys() & {"capture", "simulate", "matrix"}
    path.write_text(block if has_source else f"{block}\n[simulate]", encoding="utf-8")
    sparserx.load_spec(path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_work(page, cli, sharp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    names = {}
    blocks = re.findall(r"(?ms)^(<!-- run -->\n)?```(\w*)\n(.*?)^```", text_of(page))
    for marked, language, block in blocks:
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "toml":
            check_spec(block, tmp_path / "example.toml")
        elif language == "sh":
            for command, *arguments in command_lines(block):
                if marked:
                    cli(command, *arguments)
                elif not command.startswith("-"):
                    COMMANDS[command].make_context(command, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(linked).lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_example_specs_load(path):
    spec = sparserx.load_spec(path)
    assert all(spec.override(settings).name for settings in grid(spec.sweep))


def test_the_spec_page_has_exactly_the_keys():
    found = []
    for part in text_of("spec.md").split("\n## "):
        if heading := re.match(r"\[(\w+)\]|# ", part):
            prefix = f"{heading[1]}." if heading[1] else ""
            found += [prefix + key for key in re.findall(r"(?m)^\| `(\w+)` \|", part)]
    assert sorted(found) == sorted(KEYS)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_commands_page_has_exactly_the_options(name):
    cells = " ".join(re.findall(r"(?m)^\| (`-.*?) \|", section("commands.md", name)))
    options = {flag for option in COMMANDS[name].params for flag in option.opts if flag[0] == "-"}
    assert set(re.findall(r"`(-[\w-]+)`", cells)) == options - {"--json"}


def test_the_api_page_has_every_public_name():
    page = text_of("python-api.md")
    assert [name for name in sparserx.__all__ if not re.search(rf"[`.]{name}\b", page)] == []
