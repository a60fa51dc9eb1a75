"""The examples in the README and the manual run as they stand, and their links lead somewhere.

Other tests run those of api.md and plug-ins.md, which need more set-up. The commands in
operations.md hold placeholders, and test_compose.py runs the same steps.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.core.tables import mixed

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
TESTED_ELSEWHERE = {"api.md", "operations.md", "plug-ins.md"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.M)


def pages_with(language):
    return sorted(page for page in PAGES.keys() - TESTED_ELSEWHERE if blocks(page, language))


@pytest.fixture
def run(served, tmp_path):
    """Runs a command in a folder with the files that the examples name, and gives its output."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    mixed(40).rename(columns={"y": "price"}).to_csv(tmp_path / "houses.csv", index=False)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        environment = os.environ | {"BIASVAR_URL": served.url, "PATH": path}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout

    return run


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, run):
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell_examples_run(page, run, served):
    run("bash", "-ec", "".join(blocks(page, "sh")).replace("http://127.0.0.1:8000", served.url))


@pytest.mark.parametrize(("page", "language"), [("spec.md", "json"), ("command-line.md", "yaml")])
def test_example_specs_run(page, language, run, tmp_path):
    assert blocks(page, language)
    for spec in blocks(page, language):
        (tmp_path / f"spec.{language}").write_text(spec)
        results = json.loads(run("biasvar", "submit", f"spec.{language}", "--wait", "--json"))
        assert not any(row["failure"] for row in results["rows"])


def assert_shortened(shown, answer):
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert_shortened(value, answer[key])
    elif isinstance(shown, list):
        for pair in zip(shown, answer, strict=True):
            assert_shortened(*pair)
    else:
        assert shown == (round(answer, 3) if isinstance(shown, float) else answer)


def test_the_readme_shows_the_answer_that_its_curl_gets(run, served):
    curl = blocks("README.md", "sh")[0].replace("http://127.0.0.1:8000", served.url)
    (shown,) = blocks("README.md", "json")
    assert_shortened(json.loads(shown), json.loads(run("bash", "-ec", curl)))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
