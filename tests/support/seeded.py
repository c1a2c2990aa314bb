"""Many edited copies of one agent in one suite, so that one replay tries them all."""

import shutil

import yaml

from tests.support.project import TEST_AGENT

# The test agent with more of what real ones do: facts in its prompt, headers, a side call and message ids.
_FULLER = [
    ("import json\n", "import datetime\nimport json\nimport pwd\nimport re\nimport socket\n"),
    (
        'You work in {cwd}."',
        'You work in {cwd}.\\n{facts}"\nTITLE = "Name this chat."\nMESSAGE = [None]\n'
        'LICENCE = "0f8fad5b-d9cb-469f-a165-70867728950e"',
    ),
    ("SYSTEM.format(cwd=os.getcwd())", "SYSTEM.format(cwd=os.getcwd(), facts=facts(session))"),
    (
        "def turn(session, text):\n",
        """def facts(session):
    now = datetime.datetime.now()
    lines = [
        f"Today is {now:%Y-%m-%d} ({now:%A}).",
        f"Host: {socket.gethostname()}",
        f"User: {pwd.getpwuid(os.getuid()).pw_name}",
        f"Notes: {os.environ['HOME']}/projects/{re.sub('[^A-Za-z0-9]', '-', os.getcwd())}/notes.md",
        f"Session {session}, licence {LICENCE}.",
    ]
    return "\\n".join(lines)


def name_chat(text):
    asked = [{"role": "system", "content": TITLE}, {"role": "user", "content": text}]
    post({"model": "small-model", "max_tokens": 20, "messages": asked}).read()


def turn(session, text):
    session in histories or name_chat(text)
""",
    ),
    (
        '    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"',
        '    headers |= {"openai-project": "proj-main", "x-request-id": str(uuid.uuid4())}\n'
        '    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions" + "?api-version=2024-10-21"',
    ),
    ('    text, calls = "", {}', '    text, calls, message = "", {}, str(uuid.uuid4())'),
    ('"agent_message_chunk", content=', '"agent_message_chunk", messageId=message, content='),
    (
        '            update(session, "tool_call", toolCallId=call["id"],',
        '            shown = str(uuid.uuid4())\n            update(session, "tool_call", toolCallId=shown,',
    ),
    ('use(session, call["id"], name', "use(session, shown, name"),
    ('"tool_call_update", toolCallId=call["id"]', '"tool_call_update", toolCallId=shown'),
]
SIDE_CALLS = {"title": {"when": {"tools": False}, "reply": "A title"}}


def make_fuller(project, **composition):
    for old, new in _FULLER:
        project.mutate(old, new)
    project.configure(sideCalls=SIDE_CALLS, **composition)


def replay_copies(project, pin, edits):
    """`edits` has, by name, a refreshed scenario's folder and the pairs of texts to swap in its agent."""
    config = yaml.safe_load((project.suite / "suite.yml").read_text())
    compositions = config["compositions"]
    for name, (source, *pairs) in edits.items():
        _copy(project, name, source, pin)
        command = [*TEST_AGENT["command"][:-1], f"{{{{suite}}}}/{name}.py"]
        compositions[name] = {**compositions["default"], "command": command}
        for old, new in pairs:
            project.mutate(old, new, f"{name}.py")
    (project.suite / "suite.yml").write_text(yaml.safe_dump(config))
    return project.run("replay", "--strict")


def _copy(project, name, source, pin):
    """It runs its own agent, and shares the pin's sidecars."""
    folder = source.with_name(name)
    shutil.copytree(source, folder, symlinks=True, ignore=shutil.ignore_patterns("system-*", "tool-schemas*"))
    header = {"class": "default", "pin": True, "systemPromptSource": pin, "toolSchemasSource": pin}
    manifest = yaml.safe_load((source / "snapshot.yml").read_text()) | {"composition": name, "header": header}
    (folder / "snapshot.yml").write_text(yaml.safe_dump(manifest))
    shutil.copy(project.suite / "agent.py", project.suite / f"{name}.py")
