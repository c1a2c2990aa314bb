"""While recording: each response as it went to the agent, and a digest of the request that it answered."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.jsonio import map_strings
from snapshot.cases.trace import GivenResponse, HttpResponse
from snapshot.formats import joined_strings, response_tokens, responses
from snapshot.formats.digests import LONG_PASSAGE
from snapshot.formats.normalise import Normaliser
from snapshot.formats.response_tokens import Shown
from snapshot.formats.responses import Purpose, Response
from snapshot.formats.rewrite import StringRewrite
from snapshot.formats.values import Values
from snapshot.model.calls import ModelCall, ParsedCall
from snapshot.suite.composition import Upstream

_PROSE = ("description", "instructions", "system")


class RequestDigests:
    """Gives equal digests to requests that differ only in their run's paths, ids and dates.

    `so_far` normalises the run as it stands, given the id of the session that is calling.
    """

    def __init__(
        self, so_far: Callable[[str], Normaliser], normalise: StringRewrite, upstream: Upstream | None
    ) -> None:
        self._so_far = so_far
        self._normalise = cache(normalise)  # each request repeats the one before
        self._forwarding = upstream and [upstream.set, upstream.drop]

    def __call__(self, call: ParsedCall) -> str:
        prose = self._so_far(call.session).prose()
        asked = map_strings(
            [call.exchange.line, call.asked], lambda text, key: prose(self._normalise(text, ""), key)
        )
        return responses.digest(
            [asked, [call.features, self._forwarding] if isinstance(call, ModelCall) else None]
        )


class ResponseRecorder:
    def __init__(self, values: Values, question: Callable[[ParsedCall], str]) -> None:
        self._values, self._question = values, question
        self._seen: set[str] = set()
        self._calls: list[tuple[str, Response, Shown, HttpResponse]] = []

    def add(self, call: ParsedCall, purpose: Purpose) -> None:
        """Before the call is answered."""
        head = Response(call.exchange.line, 0, purpose, asked=self._question(call))
        if isinstance(call, ModelCall):
            head = replace(head, wire=call.wire.name, form=call.form)
        said = jsonio.strings([call.exchange.target, list(call.exchange.headers.values()), call.body])
        self._seen.update(new := [text for text in said if text not in self._seen])
        shown = Shown(
            new, self._values.originals(call.shown), response_tokens.echoes(call.body, _prose_of(call))
        )
        self._calls.append((call.session, head, shown, call.exchange.sent))

    def given(self) -> list[GivenResponse]:
        return [
            GivenResponse(session, head.purpose, _whole(head, sent), shown=shown)
            for session, head, shown, sent in self._calls
            if sent.status
        ]


def _whole(head: Response, sent: HttpResponse) -> Response:
    headers = {name: value for name, value in sent.headers.items() if name not in responses.FRAMING}
    events = joined_strings.events(responses.as_text(bytes(sent.body)))
    return replace(head, status=sent.status, headers=headers, events=events)


def _prose_of(call: ParsedCall) -> Callable[[str, str], bool]:
    """The dialogue is left out: what a model repeats of that, it has chosen to say."""
    dialogue = {"", *jsonio.strings(call.request.messages if isinstance(call, ModelCall) else [])}
    return lambda name, text: (name in _PROSE or len(text) >= LONG_PASSAGE) and text not in dialogue
