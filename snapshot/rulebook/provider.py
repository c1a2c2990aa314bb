"""The requests that providers refuse."""

from snapshot.rulebook.rule import Basis, Maker, Rule

_OPENAI, _ANTHROPIC = (Maker.OPENAI,), (Maker.ANTHROPIC,)
_GOOGLE, _DEEPSEEK = (Maker.GOOGLE,), (Maker.DEEPSEEK,)

_GITHUB = "https://github.com/"
_CLAUDE_DOCS = "https://platform.claude.com/docs/"
_CLAUDE_CODE = _GITHUB + "anthropics/claude-code/issues/"
_CLAUDE_GUIDES = _GITHUB + "anthropics/skills/blob/main/skills/claude-api/shared/"
_ANTHROPIC_TYPES = _GITHUB + "anthropics/anthropic-sdk-python/blob/main/src/anthropic/types/"
_OPENAI_SPEC = Basis(_GITHUB + "openai/openai-openapi", _OPENAI)
_OPENAI_STRICT = Basis(_GITHUB + "openai/openai-python/blob/main/src/openai/lib/_pydantic.py", _OPENAI)
_GOOGLE_TYPES = Basis(_GITHUB + "googleapis/python-genai/blob/main/google/genai/types.py", _GOOGLE)

_SESSION_LOST = (
    "The provider refuses this request and each later one with that history, so the session is stuck."
)
_TURN_LOST = "The provider refuses the request, so the turn ends in an error."
_LOOP_LOST = "The provider refuses the request that carries a tool's result, so the task stops at that call."
_TOOL_BLOCKS_ALL = "The provider refuses each request that offers the tool, even if the tool is never called."

# Calls and their results.

CALL_HAS_RESULT = Rule(
    "call-has-result",
    "Each tool call in a request's history is followed by its result.",
    _SESSION_LOST,
    wires={
        "chat": Basis(_GITHUB + "BerriAI/litellm/issues/10083"),
        "responses": Basis(_GITHUB + "openai/openai-agents-python/issues/673"),
        "messages": Basis(_CLAUDE_CODE + "5989"),
        "gemini": Basis(_GITHUB + "google-gemini/gemini-cli/issues/16543"),
    },
)
RESULT_HAS_CALL = Rule(
    "result-has-call",
    "Each tool result in a request's history follows the call that it answers.",
    _SESSION_LOST,
    wires={
        "chat": Basis(_GITHUB + "miurla/morphic/issues/136"),
        "responses": Basis(_GITHUB + "continuedev/continue/issues/10092"),
        "messages": Basis(_CLAUDE_CODE + "18947"),
        "gemini": Basis(_GITHUB + "langchain-ai/langchain/issues/27799"),
    },
)
CALLS_NOT_EMPTY = Rule(
    "calls-not-empty",
    "A message's `tool_calls` is left out unless it holds a call.",
    _SESSION_LOST,
    wires={"chat": Basis(_GITHUB + "openai/openai-node/pull/1341", _OPENAI)},
)
CALL_AFTER_USER = Rule(
    "call-after-user",
    "A turn with calls comes directly after a turn of the user's or one of results.",
    _SESSION_LOST,
    wires={"gemini": Basis(_GITHUB + "google-gemini/gemini-cli/issues/11814", _GOOGLE)},
)
CALL_ID_FORMAT = Rule(
    "call-id-format",
    "A call's id has the length and the characters that the provider allows.",
    _SESSION_LOST,
    wires={
        "chat": Basis(_GITHUB + "vercel/ai/issues/8132", _OPENAI, is_doubtful=True),
        "responses": _OPENAI_SPEC,
        "messages": Basis(_GITHUB + "cline/cline/issues/8942", _ANTHROPIC),
    },
)
CALL_ID_UNIQUE = Rule(
    "call-id-unique",
    "No two calls in a request share an id.",
    _SESSION_LOST,
    wires={"messages": Basis(_GITHUB + "trycua/cua/issues/524", _ANTHROPIC)},
)
ITEM_ID_UNIQUE = Rule(
    "item-id-unique",
    "No two items of a request's input share an id.",
    _SESSION_LOST,
    wires={"responses": Basis(_GITHUB + "continuedev/continue/issues/10723", _OPENAI)},
)
RESULT_UNIQUE = Rule(
    "result-unique",
    "A call has only one result.",
    _SESSION_LOST,
    wires={
        "chat": Basis(_GITHUB + "agno-agi/agno/issues/5116", _OPENAI),
        "messages": Basis(_GITHUB + "sipeed/picoclaw/pull/1793", _ANTHROPIC),
    },
)
RESULTS_FIRST = Rule(
    "results-first",
    "Tool results come before every other block of their message.",
    _SESSION_LOST,
    wires={
        "messages": Basis(_CLAUDE_DOCS + "en/agents-and-tools/tool-use/handle-tool-calls", _ANTHROPIC),
    },
)
RESULT_TEXT_ONLY = Rule(
    "result-text-only",
    "A `tool` message holds only text.",
    "The provider refuses each request with that result, or else the model never sees that part of it.",
    wires={"chat": _OPENAI_SPEC},
)

# The tools that are offered.

TOOL_NAME_FORMAT = Rule(
    "tool-name-format",
    "A tool's name has the length and the characters that the provider allows.",
    "The provider refuses each request that holds the name, even if the tool is never called.",
    wires={
        "chat": _OPENAI_SPEC,
        "responses": Basis(_GITHUB + "openai/codex/issues/8174", _OPENAI),
        "messages": Basis(_CLAUDE_DOCS + "agents-and-tools/tool-use/define-tools", _ANTHROPIC),
        "gemini": _GOOGLE_TYPES,
    },
)
TOOL_NAME_UNIQUE = Rule(
    "tool-name-unique",
    "No two tools share a name.",
    _TOOL_BLOCKS_ALL,
    wires={
        "messages": Basis(_CLAUDE_CODE + "10687", _ANTHROPIC),
        "gemini": Basis(_GITHUB + "smarter-sh/smarter/issues/537", _GOOGLE),
    },
)
TOOL_COUNT = Rule(
    "tool-count",
    "A request offers at most 128 tools on the Chat Completions wire, and 512 on Gemini's.",
    "The provider refuses every request until the user removes some tools.",
    wires={"chat": Basis(_GITHUB + "zed-industries/zed/issues/42393", _OPENAI), "gemini": _GOOGLE_TYPES},
)
SCHEMA_ROOT_OBJECT = Rule(
    "schema-root-object",
    "The root of a tool's schema has the type `object`.",
    _TOOL_BLOCKS_ALL,
    wires={
        "chat": Basis(_GITHUB + "chatanywhere/GPT_API_free/issues/403", _OPENAI),
        "messages": Basis(_ANTHROPIC_TYPES + "tool_param.py", _ANTHROPIC),
        "gemini": _GOOGLE_TYPES,
    },
)
SCHEMA_ROOT_COMBINATOR = Rule(
    "schema-root-combinator",
    "The root of a tool's schema has no `oneOf`, `anyOf` or `allOf`, and for OpenAI no `enum` or `not`.",
    _TOOL_BLOCKS_ALL,
    wires={
        "chat": Basis(_GITHUB + "nspady/google-calendar-mcp/issues/39", _OPENAI),
        "messages": Basis(_CLAUDE_CODE + "5319", _ANTHROPIC),
    },
)
SCHEMA_ARRAY_ITEMS = Rule(
    "schema-array-items",
    "Each array in a tool's schema has `items`.",
    _TOOL_BLOCKS_ALL,
    wires={
        "chat": Basis(_GITHUB + "mark3labs/mcphost/issues/35", _OPENAI),
        "responses": Basis(_GITHUB + "garrytan/gbrain/pull/1028", _OPENAI),
        "gemini": Basis(_GITHUB + "cline/cline/issues/7339", _GOOGLE),
    },
)
SCHEMA_STRICT = Rule(
    "schema-strict",
    "Under `strict: true`, each object sets `additionalProperties: false` and requires all its properties.",
    _TOOL_BLOCKS_ALL,
    wires={"chat": _OPENAI_STRICT, "responses": _OPENAI_STRICT},
)
SCHEMA_PROPERTY_NAME = Rule(
    "schema-property-name",
    "The name of each of a tool's parameters is 1 to 64 ASCII letters, digits, `_`, `.` or `-`.",
    _TOOL_BLOCKS_ALL,
    wires={"messages": Basis(_GITHUB + "twilio-labs/mcp/issues/58", _ANTHROPIC)},
)
SCHEMA_ONE_FIELD = Rule(
    "schema-one-field",
    "A tool does not have both `parameters` and `parametersJsonSchema`.",
    _TOOL_BLOCKS_ALL,
    wires={"gemini": _GOOGLE_TYPES},
)
SCHEMA_SUBSET = Rule(
    "schema-subset",
    "A schema under `parameters` uses only the keywords of Gemini's subset of OpenAPI.",
    _TOOL_BLOCKS_ALL,
    wires={"gemini": Basis(_GITHUB + "openswarm-ai/openswarm/issues/24", _GOOGLE)},
)
SCHEMA_ENUM_STRINGS = Rule(
    "schema-enum-strings",
    "An `enum` under `parameters` holds only strings, and has the type `string`.",
    _TOOL_BLOCKS_ALL,
    wires={"gemini": Basis(_GITHUB + "decolua/9router/pull/380", _GOOGLE)},
)
SCHEMA_REQUIRED_DEFINED = Rule(
    "schema-required-defined",
    "Under `parameters`, each name in `required` is one of the `properties` beside it.",
    _TOOL_BLOCKS_ALL,
    wires={"gemini": Basis(_GITHUB + "iBUHub/AIStudioToAPI/issues/154", _GOOGLE)},
)

# Messages and what they hold.

MESSAGE_NOT_EMPTY = Rule(
    "message-not-empty",
    "Each message in a request's history has content.",
    _SESSION_LOST,
    wires={
        "chat": _OPENAI_SPEC,
        "messages": Basis(_GITHUB + "glowingjade/obsidian-smart-composer/pull/156", _ANTHROPIC),
        "gemini": Basis(_GITHUB + "egoist/chatwise-releases/issues/250", _GOOGLE),
    },
)
TEXT_NOT_BLANK = Rule(
    "text-not-blank",
    "A message has no block of blank text, even if the model wrote one.",
    _SESSION_LOST,
    wires={
        "messages": Basis(_GITHUB + "home-assistant/core/issues/175637", _ANTHROPIC),
        "gemini": Basis(_GITHUB + "PublicAffairs/openai-gemini/issues/38", _GOOGLE, is_doubtful=True),
    },
)
ROLE_VALID = Rule(
    "role-valid",
    "A content's role is `user` or `model`, if it has one.",
    _SESSION_LOST,
    wires={"gemini": _GOOGLE_TYPES._replace(is_doubtful=True)},
)
NO_PREFILL = Rule(
    "no-prefill",
    "A request to Opus or Sonnet 4.6, or to a later model of their rank, does not end with the assistant.",
    _TURN_LOST,
    wires={"messages": Basis(_CLAUDE_GUIDES + "model-migration.md", _ANTHROPIC)},
)
SYSTEM_POSITION = Rule(
    "system-position",
    "A `system` message goes only to a model that takes one, after the user and before the assistant.",
    _SESSION_LOST,
    wires={"messages": Basis(_CLAUDE_GUIDES + "prompt-caching.md", _ANTHROPIC)},
)
NO_LONE_SURROGATE = Rule(
    "no-lone-surrogate",
    "No string holds half of a UTF-16 surrogate pair, as text that is cut inside an emoji does.",
    _SESSION_LOST,
    wires={
        "chat": Basis(_GITHUB + "JohnnyZ93/oai-compatible-copilot/issues/206", _DEEPSEEK),
        "messages": Basis(_CLAUDE_CODE + "60394", _ANTHROPIC),
    },
)
IMAGE_TYPE = Rule(
    "image-type",
    "An image is of a type that the provider takes.",
    _SESSION_LOST,
    wires={
        "chat": Basis(_GITHUB + "CosmosShadow/gptpdf/issues/6", _OPENAI),
        "responses": Basis(_GITHUB + "yuji-hatakeyama/opencode-gpt-imagegen/pull/82", _OPENAI),
        "messages": Basis(_ANTHROPIC_TYPES + "base64_image_source_param.py", _ANTHROPIC),
        "gemini": Basis(_GITHUB + "google/adk-python/pull/5694", _GOOGLE),
    },
)
IMAGE_SIZE = Rule(
    "image-size",
    "An image is within 10 MB of base64 and 8,000 pixels a side, or 2,000 among more than 20 images.",
    _SESSION_LOST,
    wires={"messages": Basis(_GITHUB + "can1357/oh-my-pi/pull/10633", _ANTHROPIC, is_doubtful=True)},
)

# Reasoning.

REASONING_RETURNED = Rule(
    "reasoning-returned",
    "A call goes back to the model with the reasoning, or the signature, that it was served with.",
    _LOOP_LOST,
    wires={
        "chat": Basis("https://api-docs.deepseek.com/guides/thinking_mode", _DEEPSEEK),
        "responses": Basis(_GITHUB + "continuedev/continue/issues/11994", _OPENAI),
        "messages": Basis(_GITHUB + "RooCodeInc/Roo-Code/pull/10351", _ANTHROPIC, is_doubtful=True),
        "gemini": Basis("https://ai.google.dev/gemini-api/docs/thought-signatures", _GOOGLE),
    },
)
REASONING_HAS_FOLLOWER = Rule(
    "reasoning-has-follower",
    "A reasoning item is directly followed by the item that was served after it, with that item's id.",
    _SESSION_LOST,
    wires={"responses": Basis(_GITHUB + "vercel/ai/issues/7099", _OPENAI)},
)
UNSTORED_ITEM = Rule(
    "unstored-item",
    "Under `store: false`, reasoning keeps its `encrypted_content`, and nothing is named by id alone.",
    _SESSION_LOST,
    wires={"responses": Basis(_GITHUB + "can1357/oh-my-pi/issues/41", _OPENAI)},
)
SIGNATURE_VALID = Rule(
    "signature-valid",
    "A thinking block keeps the signature that it was served with.",
    _SESSION_LOST,
    wires={"messages": Basis(_GITHUB + "NousResearch/hermes-agent/pull/24107", _ANTHROPIC)},
)
REASONING_UNCHANGED = Rule(
    "reasoning-unchanged",
    "The latest assistant message has its thinking blocks as they were served, and in that order.",
    _TURN_LOST,
    wires={"messages": Basis(_CLAUDE_CODE + "63284", _ANTHROPIC, is_doubtful=True)},
)
REASONING_PREFIX = Rule(
    "reasoning-prefix",
    "The system prompt, the tools and the messages before a thinking block are as when it was served.",
    "Where the account has this check, as new ones do, each request that holds the block is refused.",
    wires={
        "messages": Basis(_CLAUDE_DOCS + "en/build-with-claude/preserved-thinking/prefix-checks", _ANTHROPIC),
    },
)
THINKING_BUDGET = Rule(
    "thinking-budget",
    "`budget_tokens` is at least 1,024, and less than `max_tokens`.",
    "The provider refuses each request that has these settings.",
    wires={"messages": Basis(_ANTHROPIC_TYPES + "thinking_config_enabled_param.py", _ANTHROPIC)},
)

# The prompt cache.

CACHE_MARKER_COUNT = Rule(
    "cache-marker-count",
    "A request has at most four `cache_control` markers.",
    _TURN_LOST,
    wires={"messages": Basis(_GITHUB + "VicBilibily/GCMP/issues/370", _ANTHROPIC)},
)
CACHE_TTL_ORDER = Rule(
    "cache-ttl-order",
    "Across tools, system and messages, no cache marker of an hour follows one of five minutes.",
    _TURN_LOST,
    wires={"messages": Basis(_GITHUB + "headroomlabs-ai/headroom/issues/2939", _ANTHROPIC)},
)
