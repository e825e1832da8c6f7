"""Each `console` example is run by a shell, and must print exactly what the page shows."""

import re

import pytest

from allocator.readers.kinds import KINDS
from tests.manual import examples, shell
from tests.servers import ROOT, program

PAGES = ("cli.md", "manifests.md", "replay.md")


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_print_what_is_shown(page, folder):
    (folder / "trace.csv").write_text(examples("replay.md", language="csv")[0])
    for example in examples(page, language="console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", example, re.MULTILINE):
            if "| jq" in command:
                program("jq")
            assert shell(f"exec 2>&1; {command}", folder) == shown


def test_every_kind_is_in_the_manual():
    words = set(re.findall(r"[\w.-]+", (ROOT / "docs/manifests.md").read_text()))
    assert {word for kind in KINDS for word in kind if word} <= words
