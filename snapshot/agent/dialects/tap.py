"""What bash starts in place of a hook: it runs the hook, passes on all that it says, and notes that.

It is copied into the run's folder, and uses the standard library only.
"""

import json
import os
import signal
import subprocess
import sys

_KEPT = ("hook_event_name", "session_id", "tool_name", "tool_input")
_CHARACTERS = 1 << 20


def _note(record: dict[str, object]) -> None:
    with open(os.path.join(os.path.dirname(__file__), "journal.jsonl"), "ab", buffering=0) as journal:
        journal.write(json.dumps(record).encode() + b"\n")


def main(shell: str, command: str) -> None:
    given = sys.stdin.buffer.read()
    record = {
        "command": command,
        **{name: value for name, value in json.loads(given).items() if name in _KEPT},
    }
    pipe = subprocess.PIPE
    hook = subprocess.Popen([shell, "-c", command], stdin=pipe, stdout=pipe, stderr=pipe)

    def give_up(*_: object) -> None:
        _note(record)
        hook.terminate()
        os._exit(128 + signal.SIGTERM)

    signal.signal(signal.SIGTERM, give_up)
    stdout, stderr = hook.communicate(given)
    status = hook.returncode if hook.returncode >= 0 else 128 - hook.returncode
    texts = {"stdout": stdout, "stderr": stderr}
    _note(
        record | {"status": status} | {k: v[-_CHARACTERS:].decode(errors="replace") for k, v in texts.items()}
    )
    sys.stdout.buffer.write(stdout)
    sys.stderr.buffer.write(stderr)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
