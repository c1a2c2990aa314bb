"""The guides' commands, run as they are printed. Each line of a `text` block must be in their output."""

import re
import shutil

import pytest

from tests.support.project import ROOT
from tests.support.shell import call, needs_node

PAGES = "".join(
    (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("tutorial.md", "extensions.md")
)


def blocks(title):
    section = PAGES.split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```$", section, re.DOTALL | re.MULTILINE)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "title",
    [
        pytest.param("A first scenario", marks=pytest.mark.agent),
        "Your own agent",
        pytest.param("An MCP server", marks=[pytest.mark.agent, needs_node]),
    ],
)
def test_the_commands_give_the_output_shown(title, tmp_path):
    assert blocks(title)[-1][0] == "text"
    output = ""
    for language, text in blocks(title):
        if language == "sh":
            script = text.replace('pip install "$CHECKOUT"\n', "")  # .ci/wheel covers installing
            status, output = call("bash", "-e", "-c", script, cwd=tmp_path, CHECKOUT=str(ROOT))
            assert status == text.endswith("# fails\n"), output
        else:
            assert [line for line in text.splitlines() if line not in output.split("\n")] == [], output
