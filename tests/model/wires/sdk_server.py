"""A stand-in for the model server behind an SDK's own HTTP client. No socket or proxy is involved."""

import importlib
import json

from snapshot.model.wires import wire_for


class Served:
    """Answers every call with one script, or one error, and keeps the requests."""

    def __init__(self, http, chunks=(), status=200):
        self.requests = []
        self._http, self._chunks, self._status = http, list(chunks), status
        self.client = http.Client(transport=http.MockTransport(self._answer), trust_env=False)

    def _answer(self, call):
        wire = wire_for(call.url.path)
        request = wire.read_request(call.url.path, json.loads(call.content))
        self.requests.append(request)
        if self._status != 200:
            return self._http.Response(self._status, json=wire.write_error(self._status, "Scripted failure"))
        if not request.stream:
            return self._http.Response(200, json=wire.write_body(self._chunks, request))
        data = b"".join(wire.write_stream(self._chunks, request))
        return self._http.Response(200, content=data, headers={"content-type": "text/event-stream"})


class Sdk:
    """A module that is imported on first use. Each takes a second, which every xdist worker would pay."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, name):
        if name.startswith(("_", "pytest")):  # pytest looks at every global as it collects
            raise AttributeError(name)
        return getattr(importlib.import_module(self._name), name)
