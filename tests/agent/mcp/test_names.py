"""`mcp:SERVER/TOOL` in each preset's spelling. The names are those that the real agents gave."""

import msgspec
import pytest

from snapshot.suite import layers
from snapshot.suite.servers import McpConventions, McpTool


def conventions(preset):
    return msgspec.convert(layers.preset(preset).get("mcp", {}), McpConventions)


@pytest.mark.parametrize(
    ("preset", "plain", "dotted"),
    [
        ("claude", "mcp__my-web__shout", "mcp__notes__look_up"),
        ("dsh", "mcp__my-web__shout", "mcp__notes__look_up_f1ffe7ba3e5c"),
        ("gemini", "mcp_my-web_shout", "mcp_notes_look.up"),
        ("opencode", "my-web_shout", "notes_look_up"),
        ("qwen", "mcp__my-web__shout", "mcp__notes__look_up_0vfd42u"),
    ],
)
def test_each_preset_spells_a_tool_as_its_agent_does(preset, plain, dotted):
    assert conventions(preset).name_of(McpTool("my-web", "shout")) == plain
    assert conventions(preset).name_of(McpTool("notes", "look.up")) == dotted


def test_codex_is_given_a_program_that_makes_the_call():
    codex = conventions("codex")
    program = codex.through.wrapped(codex.name_of(McpTool("my-web", "look.up")), '{"a": "})\\n"}')

    assert 'await tools.mcp__my_web__look_up({"a": "})\\n"})' in program
    assert codex.through.unwrapped("exec", program) == ("mcp__my_web__look_up", '{"a": "})\\n"}')
    assert codex.through.unwrapped("exec", "text(1)") is None


@pytest.mark.parametrize(("preset", "length"), [("dsh", 64), ("gemini", 63), ("qwen", 63)])
def test_a_long_name_is_cut(preset, length):
    assert len(conventions(preset).name_of(McpTool("notes", "x" * 80))) == length
