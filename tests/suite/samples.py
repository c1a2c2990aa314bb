"""Valid and faulty files, shared by the tests of the validators and of the schemas."""

import hashlib

from tests.suite.builder import START

HEAD = "version: 1\nprofile: acp\n"
ID = "sha256:" + hashlib.sha256(b"abc").hexdigest()
IMAGE = f"{{id: '{ID}', mediaType: image/png, data: YWJj}}"

FULL_MANIFEST = f"""\
version: 1
scenario: no
profile: sdk
composition: mine
recording: live
header:
  class: on
  pin: true
  changes: 1
  promptChanges: 0
  systemPromptSource: other
  toolSchemasSource: acp/other
  childSystemPrompts: [2, 1]
  childToolSchemas: []
replay: {{override: true}}
platform: posix
permission: read-only
environment: {{DAY: 2026-01-01, N_1: "1"}}
workspace: {{final: true, parent: outside-temp, setup: old-files}}
input: {{task: Do it, attachments: [{IMAGE}]}}
sessionFormat: {{version: 0, coverage: [packed-row, retired-tools]}}
"""


def _attachments(*entries):
    return f"input: {{attachments: [{', '.join(entries)}]}}"


_NAME = "must be a lower-kebab-case name"
_CHILDREN = "must be an array of unique positive integers"
_ENVIRONMENT = ".environment must map uppercase environment names to strings"
_COVERAGE = ".sessionFormat.coverage must be a non-empty array of unique supported coverage names"
_VERSION = ".sessionFormat.version must be a non-negative safe integer"

# A third line for HEAD, and its message after `manifest`.
BAD_MANIFEST_LINES = [
    ("zeta: 1\nalpha: 2", " has unknown field(s): alpha, zeta"),
    *(
        (f"{name}: {value}", f".{name} must be a mapping")
        for name in ("header", "replay", "environment", "workspace", "input", "session", "sessionFormat")
        for value in ("", "[]")
    ),
    ("header: {class: a, x: 1}", ".header has unknown field(s): x"),
    ("replay: {override: true, x: 1}", ".replay has unknown field(s): x"),
    ("workspace: {x: 1}", ".workspace has unknown field(s): x"),
    ("input: {x: 1}", ".input has unknown field(s): x"),
    ("session: {source: a, x: 1}", ".session has unknown field(s): x"),
    ("sessionFormat: {version: 1, coverage: [multi-hop], x: 1}", ".sessionFormat has unknown field(s): x"),
    ("scenario: Text_Turn", f".scenario {_NAME}"),
    ("scenario:", f".scenario {_NAME}"),
    ("composition: a--b", f".composition {_NAME}"),
    ("recording: manual", ".recording must be live or authored"),
    ("header: {class: a, pin: false}", ".header.pin must equal true when present"),
    ("header: {class: a, pin: 1}", ".header.pin must equal true when present"),
    ("header: {class: a, pin: yes}", ".header.pin must equal true when present"),
    ("header: {class: a, changes: -1}", ".header.changes must be a non-negative integer"),
    ("header: {class: a, promptChanges: true}", ".header.promptChanges must be a non-negative integer"),
    ("header: {pin: true}", f".header.class {_NAME}"),
    *(
        (f"header: {{class: a, {field}: ../b}}", f".header.{field} {_NAME} or corpus-relative path")
        for field in ("systemPromptSource", "toolSchemasSource")
    ),
    ("header: {class: a, childSystemPrompts: [1, 1]}", f".header.childSystemPrompts {_CHILDREN}"),
    ("header: {class: a, childToolSchemas: [0]}", f".header.childToolSchemas {_CHILDREN}"),
    ("header: {class: a, childToolSchemas: [[1]]}", f".header.childToolSchemas {_CHILDREN}"),
    ("replay: {}", ".replay.override must equal true"),
    ("replay: {override: false}", ".replay.override must equal true"),
    ("platform: windows", ".platform must be posix or pwsh"),
    ("permission: all", ".permission must be read-only, workspace-write, or danger-full-access"),
    ("environment: {lower: a}", _ENVIRONMENT),
    ("environment: {FLAG: 1}", _ENVIRONMENT),
    ("workspace: {final: false}", ".workspace.final must equal true when present"),
    ("workspace: {parent: home}", ".workspace.parent must equal outside-temp"),
    ("workspace: {setup: Old}", f".workspace.setup {_NAME}"),
    ("workspace: {}", ".workspace must not be empty"),
    ("input: {task: ' '}", ".input.task must be a non-empty string when present"),
    (_attachments(), ".input.attachments must be a non-empty array"),
    (_attachments(IMAGE, "3"), ".input.attachments[1] must be a mapping"),
    (_attachments(IMAGE.replace("}", ", x: 1}")), ".input.attachments[0] has unknown field(s): x"),
    (_attachments(IMAGE.replace("sha256", "md5")), ".input.attachments[0].id must start with sha256:"),
    (_attachments(IMAGE.replace("image/", "")), ".input.attachments[0].mediaType must be a MIME type"),
    (_attachments(IMAGE.replace("YWJj", "''")), ".input.attachments[0].data must be non-empty base64"),
    (_attachments(IMAGE.replace("YWJj", "é")), ".input.attachments[0].data must be non-empty base64"),
    ("input: {}", ".input must declare task or attachments"),
    ("session: {}", ".session.source must be a non-empty string"),
    *(
        (f"session: {{source: '{path}'}}", ".session.source must be a relative POSIX path")
        for path in ("/a/session.jsonl", "..\\a\\session.jsonl", "C:/a/session.jsonl")
    ),
    ("sessionFormat: {coverage: [multi-hop]}", _VERSION),
    ("sessionFormat: {version: 9007199254740992, coverage: [multi-hop]}", _VERSION),
    ("sessionFormat: {version: 1, coverage: []}", _COVERAGE),
    ("sessionFormat: {version: 1, coverage: [other]}", _COVERAGE),
    ("sessionFormat: {version: 1, coverage: [multi-hop, multi-hop]}", _COVERAGE),
    (
        "session: {source: a}\nsessionFormat: {version: 1, coverage: [multi-hop]}",
        ".sessionFormat is only valid when the scenario owns its Session fixtures",
    ),
]
# Those that no schema can see.
SUBTLE_MANIFEST_LINES = [
    (_attachments(IMAGE, IMAGE), ".input.attachments must have unique ids"),
    (_attachments(IMAGE.replace("YWJj", "YWJ")), ".input.attachments[0].data must be non-empty base64"),
    (
        _attachments(IMAGE.replace("YWJj", "YWJk")),
        ".input.attachments[0].data must be non-empty base64 of the bytes that id names",
    ),
    ('session: {source: "a\\0"}', ".session.source must be a relative POSIX path"),
    ('environment: {A: "a\\0"}', _ENVIRONMENT),
]

FULL_SUITE = r"""
version: 1
compositions:
  default:
    install: {npm: "@scope/agent@1.2.3-rc.1"}
    command: ["{{install}}/agent", "{{suite}}"]
    args: {acp: [--acp], headless: [run, "{{task}}"]}
    env: {BASE_URL: "{{modelUrl}}/v1", lower: "{{ theirs }}"}
    passEnv: [LANG]
    home: {.agent/a.toml: "key = '{{modelKey}}'", b.json: {deep: [1, null, "{{home}}"]}}
    patch: {row: {disabled: true}}
    permission: read-only
    log: dsh
    upstream: {url: "https://example.com/v1", keyEnv: KEY, set: {model: m}, drop: [thinking]}
    sidecars: digest
    reuse: true
    clientCapabilities: {fs: {readTextFile: true}}
    route: {provider: p, model: m}
    sessionHeader: X-Session
    sideCalls:
      title: {when: {system: title, tools: false, headers: {X-Kind: side, X-Session: false}}, replay: title}
      probe: {when: {path: /count, model: small, lastMessage: ping}, status: 404}
      quiet: {when: {model: tiny}, reply: ""}
    maskRequest: [metadata.user]
    paceMs: 2
    ignorePaths: [.cache]
    setups: {old-files: ["{{python}}", age.py]}
    watch: [../src/**]
    idKeys: {jobId: id}
    clockFields: {job/done: [data.*.at]}
    promptFields: {title/request: [data.system]}
    scrub: {port: ':(\d+)', hostName: [a, b]}
    spillRoots: ['/spill-\w+']
    omitUpdates: [usage_update]
    omitWhenCancelled: [plan]
    confine: require
    allow: {read: [~/models], write: [../traces], ports: [5432]}
    joinChunks: true
"""


def suite_with(line):
    """The line is the fifth of the file."""
    return f"version: 1\ncompositions:\n  default:\n    command: [agent]\n    {line}\n"


def _side_call(call):
    return f"sideCalls: {{a: {call}}}"


_URL = ".upstream.url must be an http or https URL with no credentials or query"

# A line of a composition, and the start of its message after `suite.compositions.default`.
BAD_COMPOSITION_LINES = [
    ("comand: [a]", " has unknown field(s): comand"),
    ("preset: nobody", ".preset must be"),
    *(
        (f"install: {{pip: '{spec}'}}", ".install.pip must be a pinned package")
        for spec in ("agent", "agent>=1", "agent==1.*", "-e==1", "agent==1 --pre")
    ),
    *(
        (f"install: {{npm: '{spec}'}}", ".install.npm must be a pinned package")
        for spec in ("agent", "agent@latest", "agent@^1.2.3", "agent@1.2", "--global@1.2.3")
    ),
    ("install: {pip: a==1, npm: a@1.0.0}", ".install must have exactly one of pip, npm"),
    ("args: {cli: []}", ".args.cli has a key that must be headless, sdk, acp, or web"),
    ("args: {acp: [1]}", ".args.acp[0] must be a string"),
    ("env: {A-B: x}", ".env.A-B has a key that must be an environment variable name"),
    ("env: {A: true}", ".env.A must be a string"),
    ("env: {A: null}", ".env.A must be a string"),
    ("passEnv: LANG", ".passEnv must be a list"),
    *(
        (f"home: {{'{path}': x}}", f".home.{path} has a key that must be a plain relative path")
        for path in ("../a", "/etc/a", "C:a", "a\\..\\..\\b")
    ),
    ("patch: {row: 1}", ".patch.row must be a mapping"),
    ("permission: all", ".permission must be read-only"),
    ("log: own", ".log must be wire or dsh"),
    ("upstream: {keyEnv: KEY}", _URL),
    ("upstream: {url: example.com}", _URL),
    ("upstream: {url: 'https://example.com?key=1'}", _URL),
    ("sidecars: hash", ".sidecars must be text or digest"),
    ("reuse: yes", ".reuse must be true or false"),
    ("route: {model: m}", ".route.provider must be a non-empty string"),
    ("sessionHeader: a b", ".sessionHeader must be an HTTP header name"),
    (_side_call("{when: {}, reply: x}"), ".sideCalls.a.when must have at least one condition"),
    (_side_call("{when: {tools: true}, status: 200}"), ".sideCalls.a.status must be an HTTP status"),
    (_side_call("{when: {headers: {a: true}}, reply: x}"), ".sideCalls.a.when.headers.a must be a pattern"),
    (_side_call("{when: {tools: true}, replay: all}"), ".sideCalls.a.replay must be title"),
    ("maskRequest: [a..b]", ".maskRequest[0] must be a dotted path"),
    ("paceMs: -1", ".paceMs must be a non-negative integer"),
    ("setups: {a: touch a}", ".setups.a must be a non-empty list of strings"),
    ("idKeys: {jobId: job}", ".idKeys.jobId must be session, message"),
    ("clockFields: {a: b}", ".clockFields.a must be a list"),
    ("scrub: {my-token: a}", ".scrub.my-token has a key that must be a camelCase token name"),
    ("sessionHeader: [a, b c]", ".sessionHeader[1] must be an HTTP header name"),
    ("mcpServers: {'a b': {command: [x]}}", ".mcpServers.a b has a key that must be a name"),
    ("mcpServers: {a: {url: 'ws://x'}}", ".mcpServers.a.url must be an http or https URL"),
]
SUBTLE_COMPOSITION_LINES = [
    ("upstream: {url: 'https://me:secret@example.com'}", _URL),
    ("upstream: {url: 'http://[::1'}", _URL),
    ('env: {A: "\\0"}', ".env.A must not contain NUL"),
    (_side_call("{when: {headers: {}}, reply: x}"), ".sideCalls.a.when must have at least one condition"),
    (_side_call("{when: {tools: true}}"), ".sideCalls.a must have exactly one of reply, status, replay"),
    (_side_call("{when: {tools: true}, reply: x, status: 400}"), ".sideCalls.a must have exactly one of"),
    (_side_call("{when: {system: '('}, reply: x}"), ".sideCalls.a.when.system is not a valid pattern"),
    ("scrub: {a: [b, '[']}", ".scrub.a[1] is not a valid pattern"),
    ("injectedText: ['*']", ".injectedText[0] is not a valid pattern"),
    ("mcpServers: {a: {}}", ".mcpServers.a needs `command`, `url` or `tools`"),
    ("mcpServers: {a: {command: [x], tools: []}}", ".mcpServers.a is a stub, so it cannot have `command`"),
    ("mcpServers: {a: {command: [x], headers: {a: b}}}", ".mcpServers.a has `headers` but no `url`"),
    ("mcpServers: {a: {command: [x], url: 'http://127.0.0.1:80'}}", ".mcpServers.a.url must begin with"),
    ("mcpServers: {a: {command: [x, '{{port}}']}}", ".mcpServers.a uses {{port}}, which needs both"),
    ("mcpServers: {a: {tools: [{name: b}, {name: b}]}}", ".mcpServers.a.tools[1] repeats the name"),
    ("mcp: {toolName: x}", ".mcp.toolName must hold {{tool}}"),
    ("copy: {../a: b}", ".copy.../a has a key that must be a plain relative path"),
    ("model: unused", ".model never reaches the agent"),
    ("install: {npm: a@1.0.0, python: '3.12'}", ".install"),
    ("spillRoots: ['*']", ".spillRoots[0] is not a valid pattern"),
    ("env: {A: '{{modelURL}}'}", ".env.A uses the unknown placeholder {{modelURL}}"),
    ("home: {a: {b: ['{{ cwd }}']}}", ".home.a.b[0] uses the unknown placeholder {{ cwd }}"),
    ("setups: {a: ['{{install}}/x']}", ".setups.a[0] uses {{install}}, but the composition has no install"),
    ("args: {acp: ['{{task}}']}", ".args.acp[0] uses {{task}}, which only command and args.headless may"),
    ("passEnv: [https_proxy]", ".passEnv[0] must not name the proxy variable https_proxy"),
    (
        "passEnv: [A, key]\n    upstream: {url: 'https://example.com', keyEnv: KEY}",
        ".passEnv[1] must not name key, which holds the live key",
    ),
]

_FILE = {"path": "out/ready", "timeoutMs": 5}
EVERY_STEP = [
    {"op": "initialize"},
    {"op": "newSessionExpectError", "additionalDirectories": ["/x"]},
    {"op": "waitForFile", **_FILE},
    {"op": "waitForSubagentTurnEnd", "child": 2, "minimumTurn": 2},
    {"op": "authenticate", "methodId": "key"},
    {"op": "listSessions"},
    {"op": "logout"},
    {"op": "newSession"},
    {"op": "loadSession"},
    {"op": "closeSession", "session": 1},
    {"op": "resumeSession", "additionalDirectories": ["docs"]},
    {"op": "deleteSession"},
    {"op": "setMode", "modeId": "plan"},
    {"op": "setConfigOption", "configId": "model", "value": "m"},
    {"op": "prompt", "text": "Hi"},
    {"op": "promptContent", "content": [{"type": "text", "text": "Hi"}]},
    {"op": "promptAndWaitForAgentMessage", "text": "Hi", "waitForText": "Done"},
    {"op": "promptExpectError", "text": ""},
    {"op": "promptAndCancel", "text": "Hi", "waitForFile": _FILE},
    {"op": "cancel"},
    {"op": "kill"},
    {"op": "waitForTurnStart", "minimumTurn": 2},
    {"op": "waitForTurnEnd", "timeoutMs": 4000},
    {"op": "waitForGoalPhase", "phase": "paused"},
    {"op": "waitForInboxMessage", "text": "done"},
    {"op": "waitForTitleAfterTurnEnd"},
    {"op": "waitForEventAfterTurnEnd", "type": "goal/change"},
]
FULL_INPUT = {"steps": EVERY_STEP, "permissionAnswers": [{"kind": "reject_once"}, {"kind": "allow_always"}]}


def _third(**step):
    return {"steps": [*START, step]}


# An input script, and its message after `input`.
BAD_INPUTS = [
    ([], " must be a mapping"),
    ({}, ".steps must be a non-empty list"),
    ({"steps": []}, ".steps must be a non-empty list"),
    ({"steps": START, "answers": []}, " has unknown field(s): answers"),
    ({"steps": ["initialize"]}, '.steps[0]: unknown input op "initialize"'),
    (_third(op="promt", text="é"), '.steps[2]: unknown input op {"op":"promt","text":"é"}'),
    (_third(op=["prompt"]), '.steps[2]: unknown input op {"op":["prompt"]}'),
    (_third(op="prompt"), ".steps[2].text must be a string"),
    (_third(op="prompt", text="a", timeoutMs=1), ".steps[2] has unknown field(s): timeoutMs"),
    (_third(op="promptContent", content=[{}]), ".steps[2].content[0] must have a string type"),
    (_third(op="setConfigOption", configId="a", value=1), ".steps[2].value must be a string or a boolean"),
    (_third(op="waitForTurnEnd", timeoutMs=True), ".steps[2].timeoutMs must be a non-negative integer"),
    (_third(op="waitForSubagentTurnEnd", child=0), ".steps[2].child must be a positive integer"),
    (
        _third(op="waitForGoalPhase", phase="done"),
        ".steps[2].phase must be active, paused, blocked, or complete",
    ),
    (_third(op="waitForFile", path="../a"), ".steps[2].path must be a plain relative path"),
    (
        _third(op="cancel", waitForFile={"path": "/a"}),
        ".steps[2].waitForFile.path must be a plain relative path",
    ),
    (
        {"steps": START, "permissionAnswers": [{"kind": "allow"}]},
        ".permissionAnswers[0].kind must be allow_once, allow_always, reject_once, reject_always, or pending",
    ),
]
