"""A headless agent with one tool that speaks any wire. Its task is `NAME WIRE stream|whole [words]`.

Like the providers' SDKs, it hangs up at a stream's last event. It echoes each delta on stderr.
"""

import http.client
import json
import os
import subprocess
import sys
from pathlib import Path

TASK = sys.argv[1]
NAME, WIRE, MODE, *WORDS = TASK.split()
KEY = os.environ["MODEL_KEY"]
STREAM = MODE == "stream"
SYSTEM = f"You are the agent of {NAME}."
TOOL = {"name": "shell", "description": f"The shell of {NAME}."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
SETTINGS = {"model": "test-model", "stream": STREAM, "temperature": 1}
BEARER = {"authorization": f"Bearer {KEY}"}
LAST = ("message_stop", "response.completed")


def note(kind, text=""):
    """Tell the test, outside the run's folder."""
    Path(os.environ["NOTES"], f"{NAME}.{kind}").write_text(text)


def frames(path, headers, body):
    for _ in range(2):
        connection = http.client.HTTPConnection(os.environ["MODEL_URL"].removeprefix("http://"))
        connection.request("POST", path, json.dumps(body), {"content-type": "application/json", **headers})
        response = connection.getresponse()
        print(response.headers, file=sys.stderr)
        if response.status != 429:
            break
    if response.status != 200:
        sys.exit(response.read().decode())
    found = [] if STREAM else [json.load(response)]
    for line in response:
        if line.strip() == b"data: [DONE]":
            note("done")
            break
        if line.startswith(b"data:"):
            found.append(json.loads(line[5:]))
            print(json.dumps(found[-1]), file=sys.stderr)
            note("heard")
            if found[-1].get("type") in LAST or ("hasty" in WORDS and b'"finish_reason":"' in line):
                break
            if "quitter" in WORDS:
                sys.exit(0)
    response.close()
    connection.close()
    return found


def shell(arguments):
    return subprocess.run(arguments["command"], shell=True, capture_output=True, text=True).stdout


def chat(history):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": TASK}, *history]
    tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
    text, calls = "", []
    for frame in frames("/v1/chat/completions", BEARER, {**SETTINGS, "messages": messages, "tools": tools}):
        for choice in frame["choices"]:
            delta = choice["delta" if STREAM else "message"]
            text += delta.get("content") or ""
            for part in delta.get("tool_calls", ()):
                if part.get("id"):
                    function = {"name": part["function"]["name"], "arguments": ""}
                    calls.append({"id": part["id"], "type": "function", "function": function})
                calls[-1]["function"]["arguments"] += part["function"].get("arguments", "")
    history.append({"role": "assistant", "content": text or None, "tool_calls": calls})
    for call in calls:
        output = shell(json.loads(call["function"]["arguments"]))
        history.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return None if calls else text


def messages(history):
    body = {**SETTINGS, "system": SYSTEM, "max_tokens": 99, "tools": [{**TOOL, "input_schema": SCHEMA}]}
    body["messages"] = [{"role": "user", "content": TASK}, *history]
    blocks = []
    for frame in frames("/v1/messages", {"x-api-key": KEY}, body):
        blocks += frame.get("content", []) + ([frame["content_block"]] if "content_block" in frame else [])
        for field in frame.get("delta", {}).keys() & {"text", "thinking", "signature", "partial_json"}:
            blocks[-1][field] = blocks[-1].get(field, "") + frame["delta"][field]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    for call in calls:
        call["input"] = call["input"] or json.loads(call.pop("partial_json"))
    results = [{"type": "tool_result", "tool_use_id": c["id"], "content": shell(c["input"])} for c in calls]
    history += {"role": "assistant", "content": blocks}, {"role": "user", "content": results}
    return None if calls else blocks[-1]["text"]


def responses(history):
    tools = [{"type": "function", **TOOL, "parameters": SCHEMA}]
    body = {**SETTINGS, "instructions": SYSTEM, "tools": tools}
    found = frames("/v1/responses", BEARER, {**body, "input": [{"role": "user", "content": TASK}, *history]})
    items = (found[-1]["response"] if STREAM else found[0])["output"]
    calls = [item for item in items if item["type"] == "function_call"]
    history += items
    for call in calls:
        output = shell(json.loads(call["arguments"]))
        history.append({"type": "function_call_output", "call_id": call["call_id"], "output": output})
    return None if calls else items[-1]["content"][0]["text"]


def gemini(history):
    body = {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "contents": [{"role": "user", "parts": [{"text": TASK}]}, *history],
        "tools": [{"functionDeclarations": [{**TOOL, "parameters": SCHEMA}]}],
    }
    method = "streamGenerateContent?alt=sse&" if STREAM else "generateContent?"
    found = frames(f"/v1beta/models/test-model:{method}key={KEY}", {}, body)
    parts = [part for frame in found for part in frame["candidates"][0]["content"]["parts"]]
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    results = [
        {"functionResponse": {"name": c["name"], "response": {"output": shell(c["args"])}}} for c in calls
    ]
    history += {"role": "model", "parts": parts}, {"role": "user", "parts": results}
    return None if calls else "".join(part["text"] for part in parts)


if __name__ == "__main__":
    note("environment", json.dumps(dict(os.environ)))
    history = []
    while (answer := globals()[WIRE](history)) is None:
        pass
    print(answer)
