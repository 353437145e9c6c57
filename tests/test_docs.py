"""The manual names every option and public name, names nothing that is gone, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import click
import pytest

import likewise
from likewise.cli import main
from likewise.papers.registry import METHODS, setting_names

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "demo/README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def read(*paths):
    return "\n".join(Path(ROOT, path).read_text(encoding="utf-8") for path in paths)


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def flags_of(command):
    return {flag for option in command.params if isinstance(option, click.Option) for flag in option.opts}


def all_flags():
    return {"--help"}.union(*map(flags_of, [main, *main.commands.values()]))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_command_and_flag_is_documented():
    assert anchors("docs/commands.md") >= set(main.commands)
    manual = read(*(page for page in PAGES if page.name != "benchmarks.md"))
    assert {flag for flag in all_flags() if not re.search(rf"(?<![\w-]){flag}(?![\w-])", manual)} == set()


def test_every_public_name_method_setting_and_variable_is_documented():
    def missing(names, *pages):
        code = " ".join(re.findall(r"`([^`]+)`", "\n".join(map(prose, pages))))
        return set(names) - set(re.findall(r"[\w-]+", code))

    assert missing(likewise.__all__, "docs/python.md") == set()
    settings = [setting for method in METHODS for setting in setting_names(method)]
    assert missing([*METHODS, *settings], "docs/methods.md") == set()
    variables = re.findall(r'environ\.get\("(LIKEWISE_\w+)"', read(*ROOT.glob("src/**/*.py")))
    assert variables
    assert missing(variables, *PAGES) == set()


@each_page
def test_the_flags_that_a_page_names_exist(page):
    known = all_flags()
    if "benchmarks." in read(page).replace("benchmarks.md", ""):  # it may name those scripts' flags too
        known |= set(re.findall(f'"({FLAG})"', read(*ROOT.glob("benchmarks/*.py"))))
    code = " ".join(one for one in re.findall(r"`([^`]+)`", prose(page)) if not one.startswith("ray "))
    assert set(re.findall(FLAG, code)) - known == set()


@each_page
def test_the_commands_on_a_page_take_the_flags_that_it_gives_them(page):
    for line in re.findall(r"(?:\$ |`)likewise ([a-z][^`\n]*)", read(page).replace("\\\n", " ")):
        name, *words = shlex.split(line, comments=True)
        assert name in main.commands, line
        assert {word for word in words if re.match("--?[a-z]", word)} <= {"--help", *flags_of(main.commands[name])}, (
            line
        )


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []
