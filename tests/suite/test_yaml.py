import pytest
import yaml

from snapshot.base import limits, yamlio
from snapshot.base.errors import FormatError


@pytest.fixture(autouse=True, params=["CBaseLoader", "BaseLoader"])
def parser(request, monkeypatch):
    if not hasattr(yaml, request.param):
        pytest.skip("PyYAML was built without libyaml")
    monkeypatch.setattr(yamlio, "_PARSER", getattr(yaml, request.param))


def refusal(text):
    with pytest.raises(FormatError) as caught:
        yamlio.parse(text, "f.yml")
    return caught.value


@pytest.mark.parametrize(
    "text", ["no", "on", "yes", "off", "2026-01-01", "2026-13-45", "010", "1:30", "0x1f", ".inf", "1e999"]
)
def test_lookalikes_stay_text(text):
    assert yamlio.parse(f"{text}: {text}", "f").value == {text: text}


def test_json_values():
    text = "[true, false, null, ~, -3, 1.5, 1.0, '1', \"true\", 18446744073709551617, {1: }]"
    expected = [True, False, None, None, -3, 1.5, 1, "1", "true", 18446744073709551617, {"1": None}]
    assert repr(yamlio.parse(text, "f").value) == repr(expected)


def test_lines_of_keys_members_and_aliases():
    document = yamlio.parse("# note\na: &x\n  b:\n    - 1\n    - 2\nc: *x\n", "f")
    assert document.value == {"a": {"b": [1, 2]}, "c": {"b": [1, 2]}}
    places = [("a",), ("a", "b"), ("a", "b", 1), ("a", "absent"), ("c", "b", 1)]
    assert [document.line(place) for place in places] == [2, 3, 5, 2, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", '3: invalid YAML: duplicate key "a"'),
        ("a: {1: x, '1': y}", '1: invalid YAML: duplicate key "1"'),
        ("\na: !!js/function f", "2: invalid YAML: tag !!js/function is not allowed"),
        ("a: !!python/object:os.x {}", "1: invalid YAML: tag !!python/object:os.x is not allowed"),
        ("a: !!binary YQ==", "1: invalid YAML: tag !!binary is not allowed"),
        ("a: &x {}\nb: {<<: *x}", "2: invalid YAML: merge keys (<<) are not supported"),
        ("a: &x [*x]", "1: invalid YAML: unknown alias *x"),
        ("[a]: 1", "1: invalid YAML: a key must be text"),
        ("a: 1\n---\nb: 2", "2: invalid YAML: the file holds more than one document"),
        ("a: 1\nb: \x1b", "2: invalid YAML: character U+001B is not allowed"),
        ("a: 1\nb: [1\n", "2: invalid YAML: while parsing a flow sequence"),
        ("a: " + "9" * 5000, "1: invalid YAML: "),
        ('a: "\\UFFFFFFFF"', "1: invalid YAML: "),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, message):
    error = refusal(text)
    assert error.message.startswith(f"f.yml:{message}")
    assert error.hint


@pytest.mark.parametrize(
    "line", ["a: {{cwd}}", "a: {{modelUrl}}/v1", "a: [x, {{suite}}/y]", "a: [-C{{cwd}}]"]
)
def test_unquoted_placeholder(line):
    error = refusal(f"b: 1\n{line}\n")
    assert error.message.startswith("f.yml:2: ")
    assert "Put quotes around" in error.hint


def test_tabs_and_backslashes_are_named():
    assert "not tabs" in refusal("a:\n\tb: 1\n").hint
    assert "single quotes" in refusal('a: "\\d+"\n').hint


def test_nesting_limit():
    assert yamlio.parse("[" * limits.NESTING + "]" * limits.NESTING, "f").value
    assert "nested deeper than the limit" in refusal("- " * 100_000).message
    half = "[" * 150 + "{}" + "]" * 150
    assert "nested deeper than the limit" in refusal(f"- &a {half}\n- {half.replace('{}', '*a')}").message


def test_alias_limits():
    laughs = "- &n0 [x]\n" + "".join(f"- &n{n + 1} [{f'*n{n}, ' * 9}]\n" for n in range(30))
    assert f"limit of {limits.YAML_NODES} values, with aliases expanded" in refusal(laughs).message
    long_text = f"- &a {'x' * 20_000}\n" + "- *a\n" * 1000
    assert "limit of 16 MiB, with aliases expanded" in refusal(long_text).message
