"""Replies as each provider spells them, written without the package's own writers.

`WIRES[wire](parts, call)` gives a stream's frames and the whole body, for text in `parts` or one tool call.
"""

import json
from typing import NamedTuple

SIGNATURE = "c2lnbmVkIGJ5IHRoZSBwcm92aWRlcg=="


class Call(NamedTuple):
    arguments: dict
    id: str = "call_7Qm"
    name: str = "shell"

    @property
    def text(self):
        return json.dumps(self.arguments)

    @property
    def halves(self):
        return self.text[:9], self.text[9:]


def data(value, end="\n\n"):
    return f"data: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}{end}".encode()


def event(kind, **fields):
    return f"event: {kind}\n".encode() + data({"type": kind, **fields})


def chat(parts, call=None):
    head = {"id": "chatcmpl-9x", "created": 1767225600, "model": "served-model", "system_fingerprint": "fp_1"}
    usage = {"prompt_tokens": 31, "completion_tokens": 9, "total_tokens": 40}
    reason = "tool_calls" if call else "stop"

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return data({**head, "object": "chat.completion.chunk", "choices": [choice], "usage": None})

    message = {"role": "assistant", "content": "".join(parts) or None, "refusal": None}
    deltas = [{"role": "assistant", "content": ""}, *({"content": part} for part in parts)]
    if call:
        opening = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
        pieces = [opening, *({"function": {"arguments": half}} for half in call.halves)]
        deltas += [{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]
        message["tool_calls"] = [{**opening, "function": {"name": call.name, "arguments": call.text}}]
    frames = [b": keep-alive\n\n", *map(chunk, deltas), chunk({}, reason)]
    frames += data({**head, "choices": [], "usage": usage}), b"data: [DONE]\n\n"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return frames, {**head, "object": "chat.completion", "choices": [choice], "usage": usage}


def messages(parts, call=None):
    head = {"id": "msg_01X", "type": "message", "role": "assistant", "model": "served-model"}
    thinking = [
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": "Let me see."},
        {"type": "signature_delta", "signature": SIGNATURE},
    ]
    last = {"type": "text", "text": "".join(parts)}
    streamed = [{**last, "text": ""}, *({"type": "text_delta", "text": part} for part in parts)]
    if call:
        last = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        deltas = ({"type": "input_json_delta", "partial_json": half} for half in ("", *call.halves))
        streamed = [{**last, "input": {}}, *deltas]
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 31, "cache_read_input_tokens": 4, "output_tokens": 1}
    frames = [event("message_start", message={**head, "content": [], "usage": usage}), event("ping")]
    for index, (start, *deltas) in enumerate([thinking, streamed]):
        frames.append(event("content_block_start", index=index, content_block=start))
        frames += (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        frames.append(event("content_block_stop", index=index))
    frames += event("message_delta", delta=stop, usage={"output_tokens": 9}), event("message_stop")
    content = [{"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE}, last]
    return frames, {**head, "content": content, **stop, "usage": {**usage, "output_tokens": 9}}


def responses(parts, call=None):
    head = {"id": "resp_68a", "object": "response", "created_at": 1767225600, "model": "served-model"}
    thought = {"id": "rs_68b", "type": "reasoning", "summary": [], "encrypted_content": SIGNATURE}
    if call:
        item = {"id": "fc_68c", "type": "function_call", "call_id": call.id, "name": call.name}
        empty, full = {"arguments": ""}, {"arguments": call.text}
        place = {"item_id": item["id"], "output_index": 1}
        inner = [event("response.function_call_arguments.delta", **place, delta=h) for h in call.halves]
        inner.append(event("response.function_call_arguments.done", **place, **full))
    else:
        item = {"id": "msg_68d", "type": "message", "role": "assistant"}
        part = {"type": "output_text", "annotations": [], "logprobs": [], "text": "".join(parts)}
        empty, full = {"content": []}, {"content": [part]}
        place = {"item_id": item["id"], "output_index": 1, "content_index": 0}
        inner = [event("response.content_part.added", **place, part={**part, "text": ""})]
        inner += (event("response.output_text.delta", **place, delta=p, obfuscation="Zq") for p in parts)
        inner.append(event("response.content_part.done", **place, part=part))
    done = {**item, **full, "status": "completed"}
    usage = {"input_tokens": 31, "output_tokens": 9, "total_tokens": 40}
    body = {**head, "status": "completed", "error": None, "output": [thought, done], "usage": usage}
    return [
        event("response.created", response={**head, "status": "in_progress", "output": []}),
        event("response.output_item.added", output_index=0, item=thought),
        event("response.output_item.done", output_index=0, item=thought),
        event("response.output_item.added", output_index=1, item={**item, **empty, "status": "in_progress"}),
        *inner,
        event("response.output_item.done", output_index=1, item=done),
        event("response.completed", response=body),
    ], body


def gemini(parts, call=None):
    def response(content, **ending):
        usage = {"promptTokenCount": 31, "candidatesTokenCount": 9, "totalTokenCount": 40}
        candidate = {"content": {"parts": content, "role": "model"}, **ending, "index": 0}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "served-model"}

    streamed, whole = [{"text": part} for part in parts], {"text": "".join(parts)}
    if call:  # this provider gives a call no id
        whole = {"functionCall": {"name": call.name, "args": call.arguments}, "thoughtSignature": SIGNATURE}
        streamed = [whole]
    frames = [*(response([part]) for part in streamed[:-1]), response(streamed[-1:], finishReason="STOP")]
    return [data(frame, "\r\n\r\n") for frame in frames], response([whole], finishReason="STOP")


WIRES = {"chat": chat, "messages": messages, "responses": responses, "gemini": gemini}
