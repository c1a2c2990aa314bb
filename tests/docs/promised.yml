# The names that releases have promised. The code may have more, and removing one needs an upgrade step.
commands:
  init: [--preset, --command, --server, --suite, --noxfile, --workflow, --source]
  new: [NAME, --prompt, --reply, --script, --from-session, --turns, --suite, --profile, --composition, --class,
    --prompt-source, --tools-source, --workspace, --final, --permission, --answer, --platform]
  script: [--suite, --only, --plain]
  replay: [--suite, --out, --only, --platform, --jobs, --shard, --timeout, --strict, --fresh, --changed, --watch,
    --last-failed, --fail-fast, --confine, --allow-read, --keep]
  record: [--suite, --out, --only, --platform, --jobs, --shard, --timeout, --strict, --fresh, --last-failed,
    --fail-fast, --upstream, --continue, --confine, --allow-read, --keep]
  refresh: [--suite, --out, --only, --platform, --jobs, --shard, --timeout, --strict, --fresh, --last-failed,
    --fail-fast, --confine, --allow-read, --keep]
  stress: [--runs, --seed, --fix, --suite, --out, --only, --platform, --jobs, --timeout, --confine, --allow-read]
  explore: [--preset, --composition, --kind, --seed, --suite, --out, --only, --platform, --jobs, --shard, --timeout,
    --strict, --fresh, --last-failed, --fail-fast, --confine, --allow-read, --keep]
  check: [--suite, --out, --only]
  list: [--suite, --out, --only, --platform, --shard, --last-failed, --json]
  accept: [--suite, --out, --only, --cause, --wording, --review]
  upgrade: [--to, --composition, --bisect, --suite, --out, --only, --platform, --jobs, --timeout, --confine,
    --allow-read, --keep]
  report: [--from, --suite, --out]
  show: [PATH]
  completion: [SHELL]
names:
  Nox sessions: [replay, record, refresh, replay-posix, record-posix, refresh-posix, replay-pwsh, record-pwsh,
    refresh-pwsh, explore, check, report, examples, tests, lint, bench]
  pytest options: [--snapshot-suite, --snapshot-out, --snapshot-timeout, --snapshot-strict, --snapshot-fresh,
    --snapshot-confine, --snapshot-allow-read, snapshot_suites]
  Environment: [SNAPSHOT_CACHE]
  Presets: [dsh, dsh-0.1, opencode, gemini, codex, claude, qwen, copilot, cline, pi]
  Placeholders: [modelUrl, modelKey, cwd, home, tmp, sessions, suite, install, permission, patch, cache, python,
    task, model, mcpConfig]
  Package: [__version__]
  Python API: [replay, refresh, record, accept, explore, upgrade, check, stress, report, Report, Verdict, Cause,
    Failure, Divergence, Fault, RunStatus, Status, FailureKind, Nature, Confinement, Observer, SnapshotError,
    Interrupted]
  Transcript package: [CANONICAL_SESSION_ID, CANONICAL_SESSION_JSONL, CANONICAL_SESSION_RECORDS, RECORD_TYPES,
    Call, Entry, ErrorRecord, Message, NoticeRecord, Other, PermissionResolvedRecord, PlanRecord, TextDeltaRecord,
    ThoughtRecord, ToolCallRecord, ToolCallSummaryRecord, ToolResultRecord, Transcript, TranscriptRecord, TurnEnd,
    TurnEndRecord, UsageUpdateRecord, UserPromptRecord, fold, json_schema, parse, validate]
  suite.yml: [preset, extends, tools, known, install, command, args, env, passEnv, home, patch, permission,
    log, logVersion, upstream, sidecars, reuse, clientCapabilities, route, sessionHeader, sideCalls, maskRequest,
    paceMs, ignorePaths, setups, watch, idKeys, clockFields, promptFields, scrub, spillRoots, omitUpdates, joinChunks,
    exitGraceMs, mayOutlive, maskHeaders, model, profiles, copy, mcpServers, mcp, injectedText, omitWhenCancelled,
    confine, allow, readAtStart, evidence, plugins, dialect]
  suite.yml, top level: [version, compositions, otherFiles]
  snapshot.yml: [version, scenario, profile, composition, recording, header, replay, platform, permission, environment,
    workspace, input, session, sessionFormat, lenient, allowToolErrors, allowCalls, allowSideCalls, compositions,
    answers]
  script.yml: [prompt, reasoning, text, tool, arguments, input, namespace, id, answer, calls, usage, finish,
    error, hang, cancel, chunks, step, title, child, role, returns, elicitation, read, write, edit, shell]
  expect.yml: [file, result, permission, hook, modelSaw, modelNeverSaw, said, stopReason, stderr, sideCall,
    mcpCall, mcpNotification, run, promptCache, only, except]
  input.json: [initialize, newSession, newSessionExpectError, loadSession, setMode, setConfigOption, prompt,
    promptContent, promptAndWaitForAgentMessage, promptExpectError, kill, promptAndCancel, cancel, waitForTurnStart,
    waitForTurnEnd, waitForSubagentTurnEnd, waitForGoalPhase, waitForInboxMessage, waitForTitleAfterTurnEnd,
    waitForEventAfterTurnEnd, waitForFile, authenticate, logout, resumeSession, listSessions, closeSession,
    deleteSession]
  report.json: [version, mode, status, suite, durationMs, counts, scenarios, findings, causes, stored, faults,
    notes]
  events.jsonl: [user-prompt, thought, text-delta, tool-call, tool-result, tool-call-record, permission-resolved,
    turn-end, notice, usage_update, plan, error]
  responses.jsonl: [request, status, purpose, role, wire, form, headers, asked, chunks, body]
  details.expected.json: [version, ids, requests, sideCalls, modes, strayFiles, keyShownIn, providerAccepted,
    dates, backslashes, fromWindows, namesAfter, git, hooks, permissions, changedFiles, scriptCalls, recordedPrompts, usedTokens,
    openAfterCancel, inputs, files, responses, digests]
  Output folder: [run.json, results/, report.json, report.html, junit.xml]
