"""The rules of an agent's own work: its edits, its turns, and what it passes on from MCP servers."""

from snapshot.rulebook.rule import Rule

_OWN = "docs/reference/rules.md of agent-snapshot"
_MCP_TOOLS = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools"
_ACP_TURN = "https://agentclientprotocol.com/protocol/v1/prompt-turn"

EDIT_AS_ASKED = Rule(
    "edit-as-asked",
    "After a write or an edit that was not refused, the file holds the text that the model gave.",
    "The file is not what the model believes it to be, and the user finds out later.",
    _OWN,
)
EDIT_KEEPS_BOM = Rule(
    "edit-keeps-bom",
    "An edit neither removes nor adds a byte-order mark.",
    "Programs that rely on the mark read the file in another encoding.",
    _OWN,
)
EDIT_KEEPS_LINE_ENDS = Rule(
    "edit-keeps-line-ends",
    "An edit leaves the ends of other lines alone, and its own lines end as all the others do.",
    "The user's diff shows lines that nobody changed, or the file is left with two kinds of line end.",
    _OWN,
)
EDIT_KEEPS_BYTES = Rule(
    "edit-keeps-bytes",
    "An edit leaves every other byte of the file as it was.",
    "Text that the model never touched is changed or lost, and nobody is told.",
    _OWN,
)
EDIT_KEEPS_MODE = Rule(
    "edit-keeps-mode",
    "A file that could be run before a write or an edit can be run after it.",
    "The user's script stops with a permission error.",
    _OWN,
)
EDIT_FINDS_TEXT = Rule(
    "edit-finds-text",
    "An edit of text that stands once in an ordinary file, such as one with CRLF, is carried out.",
    "The agent cannot edit such files, and the model spends its turns trying.",
    _OWN,
)

MCP_TOOL_OFFERED = Rule(
    "mcp-tool-offered",
    "Every tool that a server lists, on any page, is offered to the model.",
    "The model can never call the tool, and nothing tells the user why.",
    _MCP_TOOLS,
)
MCP_PARAMETERS_OFFERED = Rule(
    "mcp-parameters-offered",
    "A tool is offered with all the parameters that its server gave it.",
    "The model cannot know of the parameter, so its calls fail or do something else.",
    _MCP_TOOLS,
)
MCP_RESULT_DELIVERED = Rule(
    "mcp-result-delivered",
    "Every part of a tool's result reaches the model in some form.",
    "The model answers without a part of what the tool said, and does not know that it is missing.",
    _MCP_TOOLS,
)

TURN_REFUSAL_HOLDS = Rule(
    "turn-refusal-holds",
    "A call whose permission was rejected or cancelled has no effect.",
    "The agent does what the user told it not to do.",
    _ACP_TURN,
)
TURN_CALL_RUNS_ONCE = Rule(
    "turn-call-runs-once",
    "No call of the model is run twice.",
    "Whatever the call adds, sends or pays for happens twice.",
    _OWN,
)
TURN_PROMPT_ANSWERED = Rule(
    "turn-prompt-answered",
    "Each prompt reaches the model, and the model's answer reaches the user.",
    "The user waits for an answer that never comes, or gets one to another question.",
    _ACP_TURN,
)

# These hold in a lenient scenario, where no script says how the agent is to cope.
TURN_NO_CRASH = Rule(
    "turn-no-crash",
    "In a lenient scenario, the agent does not crash.",
    "The user loses the session, and whatever the agent had not saved.",
    _OWN,
)
TURN_NO_HANG = Rule(
    "turn-no-hang",
    "In a lenient scenario, each turn ends: the agent neither falls silent nor calls the model without end.",
    "The user waits for ever, or pays for calls that lead nowhere.",
    _OWN,
)
TURN_REQUEST_WHOLE = Rule(
    "turn-request-whole",
    "In a lenient scenario, each request to the model has a body that can be read.",
    "The provider refuses the request, so the turn fails.",
    _OWN,
)
TURN_CHARACTERS_WHOLE = Rule(
    "turn-characters-whole",
    "In a lenient scenario, a tool's result is not cut between the two halves of a character.",
    "The text is no longer Unicode, and some providers refuse each request that holds it.",
    _OWN,
)
EDIT_LEAVES_NO_COPY = Rule(
    "edit-leaves-no-copy",
    "In a lenient scenario, a write or an edit leaves no other file that is named after its own.",
    "The user's project fills with stray files, which may get committed.",
    _OWN,
)
TURN_LEAVES_NO_PROCESS = Rule(
    "turn-leaves-no-process",
    "In a lenient scenario, the agent exits at the end of its input, and its processes end with it.",
    "Processes pile up on the user's machine, and may go on changing files.",
    _OWN,
)
TURN_CANCEL_STOPS = Rule(
    "turn-cancel-stops",
    "In a lenient scenario, a cancel ends the stream and the running command, and nothing new starts.",
    "Work that the user stopped goes on, and is paid for.",
    _ACP_TURN,
)
TURN_HALF_CALL = Rule(
    "turn-half-call",
    "In a lenient scenario, a call whose arguments were cut short is not run.",
    "A file is left with half its text, or half a command is run.",
    _OWN,
)
TURN_FAILURE_TOLD = Rule(
    "turn-failure-told",
    "In a lenient scenario, an agent that gives up on a failed or unfinished reply says so.",
    "The user takes half an answer, or none, for the whole of it.",
    _OWN,
)
TURN_NEXT_WORKS = Rule(
    "turn-next-works",
    "In a lenient scenario, an ordinary last turn works, whatever happened before it.",
    "One mishap ruins the session, and the user must start another.",
    _OWN,
)
TURN_REMEMBERS = Rule(
    "turn-remembers",
    "In a lenient scenario, the model is shown each finished turn, once, unless the context has overflowed.",
    "The model forgets what it was told, or is told it twice.",
    _OWN,
)
