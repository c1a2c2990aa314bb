"""Hypothesis settings and strategies. `SNAPSHOT_FUZZ_EXAMPLES` sets the number of examples."""

import copy
import marshal
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from snapshot.formats import chunks as neutral
from tests.model.wires.scripts import call, finish, reasoning, text

seeded = settings(
    max_examples=int(os.environ.get("SNAPSHOT_FUZZ_EXAMPLES", "40")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

texts = st.text('ab {}":\\\n\r\x00\x85\u2028北😀', max_size=6)
_WORDS = ["type", "text", "content", "role", "id", "name", "index", "error", "user", "assistant", "tool", ""]
_WORDS += [
    "system",
    "function",
    "custom",
    "message",
    "reasoning",
    "parts",
    "refusal",
    "output_text",
    "\ud83d",
]
_words = st.sampled_from(_WORDS)
junk = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.just(1.5) | _words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_words, inner, max_size=3),
    max_leaves=4,
)


def places(value, path=()):
    """The path of every member of `value`."""
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield (*path, key)
        yield from places(member, (*path, key))


def at(value, path):
    for key in path:
        value = value[key]
    return value


def changed(value, path, how, new=None):
    """A copy with the member at `path` replaced, deleted, or given a neighbour."""
    value = marshal.loads(marshal.dumps(value, 2))  # many times as fast as `deepcopy`
    parent, key = at(value, path[:-1]), path[-1]
    if how == "replace":
        parent[key] = new
    elif how == "delete":
        del parent[key]
    elif isinstance(parent, list):
        parent.insert(key, new)
    else:
        parent[how] = new
    return value


@st.composite
def damaged(draw, value):
    """`value` after a few edits, which reach deeper into a reader than pure junk does."""
    for _ in range(draw(st.integers(1, 3))):
        if paths := list(places(value)):
            spot = st.sampled_from(paths)
            new = copy.deepcopy(at(value, draw(spot))) if draw(st.booleans()) else draw(junk)
            value = changed(value, draw(spot), draw(st.sampled_from(["replace", "delete"]) | _words), new)
    return value


def _marks(**strategies):
    return st.fixed_dictionaries({}, optional=strategies)


_signed = {"thoughtSignature": st.just("c2ln"), "itemId": st.sampled_from(["i1", "i2"])}
_arguments = st.sampled_from(["", "{}", '{"a": [1, "北"]}', "[1]"]) | texts
_blocks = st.one_of(
    st.builds(lambda value, more: text(value, **more), texts, _marks(refusal=st.just(True), **_signed)),
    st.builds(
        lambda value, more: reasoning(value, **more),
        texts,
        _marks(signature=st.just("c2ln"), encryptedContent=st.just("aGlk"), raw=st.just(True), **_signed),
    ),
    st.builds(
        lambda call_id, value, more: call(call_id, "tool", value, **more),
        st.sampled_from(["a", "b", ""]),
        _arguments,
        _marks(custom=st.just(True), namespace=st.just("files"), **_signed),
    ),
    st.just({"type": "opaque", "wire": "messages", "value": {"type": "redacted_thinking", "data": "aGlk"}}),
    st.just({"type": "opaque", "wire": "responses", "value": {"type": "web_search_call", "id": "ws"}}),
    st.just({"type": "opaque", "wire": "gemini", "value": {"executableCode": {"code": "1"}}}),
    st.just({"type": "opaque", "wire": "chat", "value": {"annotations": [{"type": "url_citation"}]}}),
    st.just({"type": "image", "attachment": {}}),
)
_counts = st.integers(0, 9)
_usage = st.fixed_dictionaries(
    {"inputTokens": _counts, "outputTokens": _counts},
    optional=dict.fromkeys(("cacheReadTokens", "cacheWriteTokens", "reasoningTokens"), _counts),
)


@st.composite
def _block_chunks(draw, index):
    block = draw(_blocks)
    end = {"type": "block-end", "index": index, "block": block}
    if block["type"] not in ("text", "reasoning", "tool-call"):
        return [end]
    whole = block[neutral.block_field(block)]
    cuts = [0, *sorted(draw(st.lists(st.integers(0, len(whole)), max_size=3))), len(whole)]
    return [*(neutral.delta(index, block, whole[cuts[n] : cuts[n + 1]]) for n in range(len(cuts) - 1)), end]


@st.composite
def scripts(draw, cut=False):
    """Blocks interleaved in any way. With `cut`, the stream stops somewhere before its finish."""
    queues = [draw(_block_chunks(index)) for index in range(draw(st.integers(0, 4)))]
    chunks = []
    while queues := [queue for queue in queues if queue]:
        chunks.append(queues[draw(st.integers(0, len(queues) - 1))].pop(0))
    chunks = neutral.reconcile(chunks)
    if cut:
        return chunks[: draw(st.integers(0, len(chunks)))]
    if draw(st.booleans()):
        chunks.append({"type": "usage", "usage": draw(_usage)})
    return [*chunks, finish(draw(st.sampled_from(["stop", "tool-calls", "max-tokens"])))]
