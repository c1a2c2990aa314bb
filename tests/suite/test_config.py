import pytest

from snapshot.base.errors import FormatError
from snapshot.formats.rules import Rules
from snapshot.suite import layers
from snapshot.suite.composition import Allowance, Composition, Confine, SideCall, Upstream
from snapshot.suite.package import Install
from tests.suite.builder import config_of, faults, messages
from tests.suite.samples import BAD_COMPOSITION_LINES, FULL_SUITE, SUBTLE_COMPOSITION_LINES, suite_with

BASE = """\
install: {pip: agent==1.0}
command: ["{{install}}/agent"]
reuse: true
args: {acp: [a, b], headless: [c]}
env: {KEPT: "1", DROPPED: "2"}
patch: {row: {config: {x: 1, y: 2}}}
upstream: {url: "https://example.com", keyEnv: KEY}
"""


@pytest.fixture
def presets(tmp_path, monkeypatch):
    (tmp_path / "base.yml").write_text(BASE)
    (tmp_path / "base-0.1.yml").write_text("preset: base\ncommand: ['{{install}}/old']\nenv: {DROPPED: null}")
    monkeypatch.setattr(layers, "PRESETS", tmp_path)
    return tmp_path


def only(composition):
    return config_of(f"version: 1\ncompositions:\n  default: {composition}\n")["default"]


def test_defaults():
    assert only("{command: [agent]}") == Composition("default", ("agent",))


def test_every_key():
    assert config_of(FULL_SUITE)["default"] == Composition(
        name="default",
        command=("{{install}}/agent", "{{suite}}"),
        install=Install("npm", "@scope/agent@1.2.3-rc.1"),
        args={"acp": ("--acp",), "headless": ("run", "{{task}}")},
        env={"BASE_URL": "{{modelUrl}}/v1", "lower": "{{ theirs }}"},
        pass_env=("LANG",),
        home={".agent/a.toml": "key = '{{modelKey}}'", "b.json": {"deep": [1, None, "{{home}}"]}},
        patch={"row": {"disabled": True}},
        permission="read-only",
        confine=Confine.REQUIRE,
        allow=Allowance(("~/models",), ("../traces",), (5432,)),
        log="dsh",
        upstream=Upstream("https://example.com/v1", "KEY", {"model": "m"}, ("thinking",)),
        reuse=True,
        client_capabilities={"fs": {"readTextFile": True}},
        route={"provider": "p", "model": "m"},
        session_headers=("x-session",),
        side_calls=(
            SideCall(
                "title",
                system="title",
                tools=False,
                headers={"x-kind": "side", "x-session": None},
                replay="title",
            ),
            SideCall("probe", path="/count", model="small", last_message="ping", status=404),
            SideCall("quiet", model="tiny", reply=""),
        ),
        mask_request=("metadata.user",),
        pace_ms=2,
        ignore_paths=(".cache",),
        setups={"old-files": ("{{python}}", "age.py")},
        watch=("../src/**",),
        rules=Rules(
            is_dsh=True,
            id_keys={"jobId": "id"},
            clock_fields={"job/done": ("data.*.at",)},
            scrub={"port": (r":(\d+)",), "hostName": ("a", "b")},
            spill_roots=(r"/spill-\w+",),
            omit_updates=("usage_update",),
            omit_when_cancelled=("plan",),
            join_chunks=True,
            digest=True,
            prompt_fields={"title/request": ("data.system",)},
        ),
    )


@pytest.mark.parametrize(("line", "message"), BAD_COMPOSITION_LINES + SUBTLE_COMPOSITION_LINES)
def test_composition_rules(line, message):
    [found] = messages(faults(config_of, suite_with(line)))
    assert found.startswith(f"suite.yml:5: suite.compositions.default{message}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "suite must be a mapping"),
        ("{version: 2, compositions: {a: {command: [a]}}}", "suite.version must equal 1"),
        ("{version: 1}", "suite.compositions must be a mapping"),
        ("{version: 1, compositions: {}}", "suite.compositions must not be empty"),
        ("{version: 1, compositions: {a: dsh}}", "suite.compositions.a must be a mapping"),
        ("{version: 1, compositions: {A: {command: [a]}}}", "suite.compositions.A has a key that must be"),
        ("{version: 1, compositions: {a: {}}}", "suite.compositions.a.command must be a non-empty list"),
        ("{version: 1, compositions: {a: {command: ['']}}}", "suite.compositions.a.command must start with"),
    ],
)
def test_file_rules(text, message):
    [found] = messages(faults(config_of, text))
    assert found.startswith(f"suite.yml:1: {message}")


def test_every_shipped_preset_is_valid():
    names = layers.preset_names()
    assert "dsh" in names
    assert all(only(f"{{preset: {name}}}").upstream for name in names)


@pytest.mark.parametrize("name", layers.preset_names())
def test_a_preset_takes_another_model_and_keeps_its_install(name):
    usual, other = only(f"{{preset: {name}}}"), only(f"{{preset: {name}, model: another-model}}")
    assert other.install == usual.install
    assert "another-model" in repr([other.env, other.home, other.patch, other.command, other.args])
    assert "{{model}}" not in repr(usual)


def test_mappings_merge_lists_replace_and_null_removes(presets):
    merged = only(
        "{preset: base, args: {acp: [z]}, env: {DROPPED: null, NEW: '3'}, patch: {row: {config: {y: 5}}},"
        " upstream: null, install: {npm: agent@2.0.0}}"
    )
    assert merged.args == {"acp": ("z",), "headless": ("c",)}
    assert merged.env == {"KEPT": "1", "NEW": "3"}
    assert merged.patch == {"row": {"config": {"x": 1, "y": 5}}}
    assert (merged.upstream, merged.install, merged.reuse) == (None, Install("npm", "agent@2.0.0"), True)


def test_a_preset_may_start_from_another_and_keeps_its_install(presets):
    assert layers.preset_names() == ["base", "base-0.1"]
    old = only("{preset: base-0.1}")
    assert (old.command, old.env, old.reuse) == (("{{install}}/old",), {"KEPT": "1"}, True)
    assert old.install == Install("pip", "agent==1.0")


def test_own_command_drops_install_and_reuse_unless_given(presets):
    own = only("{preset: base, command: [mine]}")
    assert (own.install, own.reuse) == (None, False)
    kept = only("{preset: base, command: [mine], reuse: true, install: {pip: b==2}}")
    assert (kept.install, kept.reuse) == (Install("pip", "b==2"), True)


@pytest.mark.parametrize(
    ("composition", "hint"),
    [
        ("{preset: bose}", "Did you mean `base`?"),
        ("{preset: base, env: {DROPED: null}}", "A null only removes"),
        ("{preset: base, command: ['{{install}}/x']}", "Setting `command` drops"),
        ("{preset: base, passEnv: [KEY]}", 'env: {KEY: "{{modelKey}}"}'),
        ("{command: python3 agent.py}", "list each argument"),
        ("{command: [sleep, 1]}", "in quotes"),
    ],
)
def test_hints(presets, composition, hint):
    [fault] = faults(only, composition)
    assert fault.line == 3
    assert hint in fault.hint


def test_a_preset_loop_is_refused(presets):
    (presets / "loop.yml").write_text("preset: loop")
    with pytest.raises(FormatError, match="preset loop starts from itself"):
        only("{preset: loop}")


def test_a_composition_extends_another_as_it_would_a_preset(presets):
    found = config_of(
        "version: 1\ncompositions:\n"
        "  last: {extends: middle, env: {KEPT: '3'}}\n"
        "  middle: {extends: default, env: {DROPPED: null}, patch: {row: {config: {y: 5}}}}\n"
        "  default: {preset: base, paceMs: 7}\n"
        "  own: {extends: default, command: [mine]}\n"
    )

    assert (found["last"].env, found["last"].pace_ms) == ({"KEPT": "3"}, 7)
    assert found["last"].patch == {"row": {"config": {"x": 1, "y": 5}}}
    assert found["default"].env == {"KEPT": "1", "DROPPED": "2"}
    assert (found["own"].install, found["own"].reuse) == (None, False)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("{extends: defualt}", "Did you mean `default`?"),
        ("{extends: other}", "leads back to itself: other -> other"),
        ("{extends: default, preset: dsh}", "both `preset` and `extends`"),
        ("{extends: default, paceMs: soon}", "other.paceMs"),
    ],
)
def test_a_faulty_extends_is_refused_on_its_line(other, words):
    with pytest.raises(FormatError) as caught:
        config_of(f"version: 1\ncompositions:\n  default: {{command: [agent]}}\n  other: {other}\n")

    assert "suite.yml:4" in caught.value.message
    assert words in caught.value.message + caught.value.hint
