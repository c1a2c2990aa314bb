"""Reading the manual's pages, and following one as a reader would. CONTRIBUTING.md gives the conventions."""

import re

from tests.support.project import ROOT
from tests.support.shell import call

GUIDES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/*.md"))
PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", *GUIDES]
PAGES += sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/reference/*.md"))
SAVED_AS = re.compile(r"# ([\w./-]+\.yml)\n")


def read(name, *sections):
    """The page, or only these of its sections."""
    page = (ROOT / name).read_text("utf-8")
    parts = {part.partition("\n")[0]: part for part in page.split("\n## ")}
    return "\n".join(parts[title] for title in sections) if sections else page


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page)


def lacking(shown, output):
    """The lines that the output does not have, in that order."""
    lines, absent = output.split("\n"), []
    for line in (line for line in shown.splitlines() if line.strip(" …")):
        pattern = re.compile(".*".join(map(re.escape, line.split("…"))))
        at = next((at for at, one in enumerate(lines) if pattern.fullmatch(one)), None)
        lines, absent = (lines, [*absent, line]) if at is None else (lines[at + 1 :], absent)
    return absent


def follow(page, folder, **variables):
    assert "sh" in dict(blocks(page))
    output = ""
    for language, text in blocks(page):
        if language == "sh":
            status, output = call("bash", "-e", "-c", text, cwd=folder, **variables)
            assert status == text.endswith("# fails\n"), f"{text}\n{output}"
        elif language == "text":
            assert lacking(text, output) == [], output
        elif language == "yaml" and (name := SAVED_AS.match(text)):
            (folder / name[1]).write_text(text, "utf-8")
