"""The model APIs that the server speaks."""

from snapshot.model.wires.chat import Chat
from snapshot.model.wires.gemini import Gemini
from snapshot.model.wires.messages import Messages
from snapshot.model.wires.responses import Responses
from snapshot.model.wires.wire import Wire

WIRES: tuple[Wire, ...] = (Chat(), Messages(), Responses(), Gemini())


def wire_for(path: str) -> Wire | None:
    """The wire of a POST to `path`. A base URL may have any prefix, so only the end counts."""
    path = path.partition("?")[0]
    return next((wire for wire in WIRES if wire.serves(path)), None)
