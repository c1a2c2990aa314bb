"""Bounds on input, far above real use. Past one, the input is refused by the limit's name."""

MIB = 1024 * 1024

FILE_BYTES = 256 * MIB  # a fixture, log or sidecar; real ones are under 5 MB
CONFIG_BYTES = 16 * MIB  # YAML and `input.json`, which may hold base64 images
SCRIPT_BYTES = 6 * MIB  # of a script that is made from a session, before its text is escaped
SCRIPT_PARTS = 2000  # its calls and texts
FRAME_BYTES = 32 * MIB  # one stdout line or HTTP body; real frames reach 570 KB
STDOUT_BYTES = 64 * MIB  # all that an agent prints in one scenario
FRAMES = 200_000  # parsed frames cost far more memory than their bytes
STDERR_BYTES = 1 * MIB  # more is dropped from the middle, not refused
CHANGE_BYTES = 2 * MIB  # of one change in one file, for a report to hold all of it
NESTING = 200  # keeps every recursive walk inside Python's own limit
YAML_NODES = 100_000  # counted with aliases expanded
WORKSPACE_BYTES = 256 * MIB
WORKSPACE_ENTRIES = 50_000
PATTERN_SECONDS = 2.0  # one user-written pattern on one string


def size(count: int) -> str:
    """A byte limit as people read it."""
    return f"{count} bytes" if count % MIB else f"{count // MIB} MiB"
