"""What people type is read as they meant it, or refused with its line and its cause."""

import pytest
import yaml

from snapshot import api
from snapshot.base import patterns, yamlio
from snapshot.commands.scaffold import new_files
from tests.support.project import Project


def refusals(project, script="- Hi", expect=None, files=None):
    project.tell("one", f"- prompt: Go\n{script}\n", expect, files=files)
    [verdict] = api.check(suite=project.suite, out=project.out).scenarios
    return "\n".join(
        f"{one.message} {one.hint}" for one in verdict.failures if "Run `snapshot refresh`" not in one.hint
    )


def write(content):
    return f"- tool: write\n  arguments:\n    content: {content}"


@pytest.mark.parametrize(
    ("script", "line", "cause"),
    [
        ("- Fixed order #12", 2, '"#12" is read as a comment'),
        ("- Use the # sign", 2, "is read as a comment"),
        ("- See step # 2", 2, "is read as a comment"),
        (write("#!/bin/sh"), 4, "is read as a comment"),
        (write("# Title"), 4, "is # Title, which would be read as null"),
        (write("1.10"), 4, "is 1.10, which would be read as 1.1"),
        (write("2.0"), 4, "which would be read as 2"),
        (write("123e45"), 4, "If it is text, put it in quotes"),
        (write("&amp more"), 4, "&amp is read as an anchor"),
        (write(r'"C:\temp"'), 4, "read as a control character"),
        (write("`ls` first"), 4, "cannot begin with `"),
        ("- {tool: write, arguments: {content: Hello, world}}", 2, 'the comma before "world"'),
        ("- Hello\n  - World", 3, "more of the text above"),
        ("- text: Fix this: it crashes", 2, "A colon in unquoted text"),
        ("- Done: all is well", 2, "text with a colon"),
        ("- Hi\n```", 3, "code fence"),
    ],
)
def test_a_script_that_would_be_misread(project, script, line, cause):
    said = refusals(project, script)

    assert (f"script.yml:{line}: " in said, cause in said) == (True, True), said


@pytest.mark.parametrize(
    "script",
    [
        "- Done. # why",
        "- Done  #why",
        "- Say hello # a greeting",
        '- "Fixed order #12"',
        "- C# and F# it is, at https://example.invalid/#top",
        "- a long line\n  that goes on",
        write("1.5") + "\n    count: 10 # of them\n    none: null",
        write(r"'C:\temp'"),
        write(r'"A:\nB:\n\\b"'),
        write("|\n      #!/bin/sh\n      - a # b"),
        "- &same Hi\n- prompt: Again\n- *same",
    ],
)
def test_a_script_that_would_not(project, script):
    assert refusals(project, script) == ""


@pytest.mark.parametrize(
    "text", ["\b", "C:\temp\n", "C:\nb", r"C:\temp \b", "a #1", "a\n- b", "1.10", "&a b"]
)
def test_what_the_suite_writes_is_read_back(text):
    values = [text, {"arguments": {"content": text}}]

    assert yamlio.parse(new_files.entries(values), "f").value == values


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (r'said: {never: "\berror\b"}', "read as a control character"),
        ("said: {never: \u201cerror\u201d}", "curly quotes"),
        ("modelNeverSaw: pay $5", "nothing can follow the end"),
        ("stderr: {never: 'in $(pwd)'}", "nothing can follow the end"),
        ("modelNeverSaw: x^2", "nothing can come before the start"),
        ("modelNeverSaw: /error/i", "JavaScript"),
        ('modelNeverSaw: "{{cwdd}}"', "Did you mean `cwd`?"),
        ('said: {never: "{{ cwd }}"}', "stands for nothing"),
        ('result: {matches: "{{date}}", times: 0}', "stands for nothing"),
        ("file: {path: ~/.rc, absent: true}", '"{{home}}/.rc"'),
        ("file: {path: $HOME/.rc, absent: true}", '"{{home}}/.rc"'),
        ("file: {path: $TMPDIR/a, absent: true}", "part of the name"),
        ('file: {path: "a.{txt,md}", absent: true}', "part of the name"),
        ('file: {path: "a.txt ", absent: true}', "part of the name"),
        ("file: {path: workspace/a.txt, absent: true}", "would always be absent"),
    ],
)
def test_an_expectation_that_could_not_fail(project, entry, cause):
    said = refusals(project, expect=f"- {entry}\n")

    assert ("expect.yml:1: " in said, cause in said) == (True, True), said


def test_expectations_that_can(project):
    patterns = [
        r"pay \$5",
        "[$^]5",
        "^a$|^b$",
        r"(?m)^a$\n^b",
        r"a$(?!\n)",
        "{{cwd}}/a",
        "{{literal:name}}",
        "/usr/bin/",
    ]
    entries = [{"modelNeverSaw": one} for one in patterns] + [{"said": "{{name}}"}]
    entries += [{"file": {"path": one, "absent": True}} for one in ("app/[id].tsx", "routes/$id.tsx", "~a")]

    assert refusals(project, expect=yaml.safe_dump(entries)) == ""


def test_what_must_not_be_there_is_also_found_as_plain_text_and_as_a_shell_would(project):
    expect = '- said: {never: exit(1)}\n- file: {path: "a[0-9].txt", absent: true}\n'
    project.tell("one", "- prompt: Go\n- It calls exit(1)\n", expect, files={"workspace/a1.txt": ""})

    assert [failure["line"] for failure in project.run("refresh").scenario("one")["failures"]] == [1, 2]


@pytest.mark.parametrize(
    "name",
    [
        *("expected.yml", "expects.yml", "expectations.yaml", "expect.yml.yml", "expect.txt", "Expect.yml"),
        *("expect", "exepct.yml", "assertions.yml", "scripts.yml", "Workspace/a", "workspace_expected/a"),
    ],
)
def test_a_misnamed_file_is_not_passed_over(project, name):
    assert f"{name.partition('/')[0]} is not read" in refusals(project, files={name: "- said: Hi\n"})


def test_other_files_are(project):
    names = "README.md", "expected.txt", "script.sh", "expect.yml.bak", "config.yml", "data/a"

    assert refusals(project, files=dict.fromkeys(names, "")) == ""


@pytest.mark.parametrize("name", ["Suite.yml", "suite.yaml", "suite.yml.txt"])
def test_a_misnamed_suite_file_is_named(tmp_path, name):
    project = Project(tmp_path)
    (project.suite / "suite.yml").rename(project.suite / name)

    with pytest.raises(api.SnapshotError) as refused:
        api.check(suite=project.suite, out=project.out)

    assert refused.value.hint == f"Rename {name} to suite.yml."


@pytest.mark.parametrize("text", ["in {{suite}}", "{{env:TOKEN}}", "/users/{id}", "failed: {e}"])
def test_braces_in_a_pattern_are_braces(text):
    assert patterns.search(text, f"a {text} b") == (2, 2 + len(text))
    assert patterns.search(text, text.partition("{")[0]) is None
    assert patterns.search(r"\p{digit}\{e}x{2}", "1{e}xx") == (0, 6)
