"""The tutorial runs as written. Every other command in the docs parses, and every link resolves."""

import importlib.util
import re
import shlex
import subprocess
import sys

import pytest
import typer.main
from helpers import ROOT, run_command

from plumeswarm.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def parse_commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("plumeswarm ")
    ]


def test_the_tutorial(tmp_path):
    digests = {}
    for language, text in find_code_blocks(ROOT / "docs/tutorial.md"):
        if saved := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / saved[1]).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        for words in parse_commands(text):
            if "--ros" not in words or importlib.util.find_spec("rclpy"):
                process = run_command(*words, cwd=tmp_path)
                assert process.returncode == 0, process.stdout + process.stderr
                if words[0] == "run" and "mine.py" in words:
                    digests[process.stdout.split()[-1]] = words
    assert len(digests) == 1
    for output_file in "yard/report.html", "results/report.html", "results/solved.png":
        assert (tmp_path / output_file).stat().st_size > 1000


@each_page
def test_commands_parse(page):
    for words in [words for _, text in find_code_blocks(page) for words in parse_commands(text)]:
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(command.name, words).args == []


@each_page
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
