"""The generated pages follow the code, and what any page links to or names exists."""

import re
import runpy
import subprocess
import tomllib
from functools import cache

import pytest
import typer
import yaml

import keytune
from keytune_service.cli.main import app
from manual_pages import PAGES, blocks, commands, prose
from paths import ROOT

COMMANDS = typer.main.get_command(app).commands
GUIDES = [
    page
    for page in PAGES
    if page.startswith(("README", "docs/", "adapters/"))
    and page not in ("docs/architecture.md", "docs/benchmarks.md")  # they also name other programs' flags
]
each_page = pytest.mark.parametrize("page", PAGES)


def inline_code(page):
    return re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))


@cache
def anchors(path):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "docs" / "generate.py"))["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text(encoding="utf-8") != text]
    assert (len(generated), stale) == (3, []), "run `make docs`"


def test_the_reference_does_not_round_a_limit():
    allowed = runpy.run_path(str(ROOT / "docs" / "generate.py"))["allowed"]
    assert allowed({"minimum": 0.0, "maximum": 0.9}) == "≥ 0, ≤ 0.9"
    assert allowed({"exclusiveMaximum": 2**32}) == "< 4,294,967,296"


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"docs/\w[\w-]*\.md", prose("README.md")))
    assert linked == {page for page in PAGES if page.startswith("docs/")}


def test_the_manual_names_this_versions_downloads():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    text = "".join((ROOT / page).read_text("utf-8") for page in GUIDES)
    assert set(re.findall(r"keytune-(\d[\d.]*)-", text)) == {version}
    assert f"\n## {version}\n" in prose("CHANGELOG.md")


def test_each_block_is_of_a_kind_that_is_tested_or_is_no_program():
    kinds = {block.kind for page in PAGES for block in blocks(page)}
    assert kinds == {"sh", "sh not-run", "python", "kotlin", "json", "csv", "js", "text"}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh not-run")])
def test_the_examples_that_are_not_run_are_well_formed(page):
    script = "".join(block.code for block in blocks(page, "sh not-run"))
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    for name, *arguments in commands(script, "keytune"):
        COMMANDS[name].make_context(name, arguments)  # parses them, and raises at a bad one
    for target, *_ in commands(script, "make"):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
    for file in re.findall(r"^python (\S+\.py)", script, re.MULTILINE):
        assert (ROOT / file).exists()


@pytest.mark.parametrize("page", [*GUIDES, "CHANGELOG.md"])
def test_the_commands_and_flags_in_the_text_exist(page):
    flags = {
        name: {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        for name, command in COMMANDS.items()
    }
    of_any_command = {"--help"}.union(*flags.values())
    unknown = []
    for code in inline_code(page):
        command = re.match(r"(?:\.\\|keytune/)?keytune (\w+)", code)
        if command or code.startswith("--"):
            known = flags[command[1]] if command else of_any_command
            unknown += [flag for flag in re.findall(r"--[\w-]+", code) if flag not in known]
    assert unknown == []


def test_the_librarys_names_in_the_text_exist():
    code = " ".join(code for page in GUIDES for code in inline_code(page))
    names = set(re.findall(r"\bkeytune\.(?!exe|sqlite3)(\w+)", code))
    assert "Trainer" in names
    assert names <= set(keytune.__all__)


def test_the_routes_in_the_text_exist():
    def unnamed(path):
        return re.sub(r"\{\w+\}", "{}", path.replace("…", "/v1/sessions/{id}"))

    paths = yaml.safe_load((ROOT / "openapi.yaml").read_text("utf-8"))["paths"]
    routes = {(method.upper(), unnamed(path)) for path in paths for method in paths[path]}
    code = "\n".join(code for page in GUIDES for code in inline_code(page))
    named = re.findall(r"^(GET|POST|PUT|PATCH|DELETE) ([^?\n]+)", code, re.MULTILINE)
    assert ("POST", "…/train") in named
    assert {(method, unnamed(path)) for method, path in named} <= routes
