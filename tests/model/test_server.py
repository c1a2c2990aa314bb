"""The model server answers only its own run, and outlasts callers that get HTTP wrong."""

import asyncio

import pytest

from snapshot.base import limits
from snapshot.model.server import ModelServer


def post(target="/v1", header="x: y", body="{}"):
    head = f"POST {target} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n{header}\r\n"
    return f"{head}content-length: {len(body)}\r\n\r\n{body}"


def served(*requests):
    """The server, each request's status, and the exchanges that reached the scenario."""
    server, reached = ModelServer(), []

    async def handler(exchange):
        reached.append(exchange)
        exchange.answer(200, {})

    async def send(request):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(request.replace("KEY", server.key).encode())
        answer = await reader.read()
        writer.close()
        return int(answer.split()[1]) if answer else None

    async def run():
        await server.start()
        server.handler = handler
        try:
            return [await send(request) for request in requests]
        finally:
            await server.close()

    return server, asyncio.run(run()), reached


def test_each_providers_way_of_giving_the_key_is_taken():
    headers = ("Authorization: Bearer KEY", "x-api-key: KEY", "x-goog-api-key: KEY", "api-key: KEY")

    assert served(*(post(header=h) for h in headers), post("/v1?alt=sse&key=KEY"))[1] == [200] * 5


@pytest.mark.parametrize(
    "request_",
    [
        post(),
        post(header="authorization: Bearer KEYx"),
        post(header=f"x-api-key: {ModelServer().key}"),
        post(header="x-api-key: clé"),
        post("/v1?key=%ff"),
    ],
    ids=["none", "longer", "another run's", "not ASCII", "not UTF-8"],
)
def test_any_other_key_is_refused(request_):
    server, statuses, reached = served(request_)

    assert (statuses, len(server.refused), reached) == ([401], 1, [])


def test_bad_http_costs_only_its_connection():
    assert served("not http\r\n\r\n", post(header="api-key: KEY"))[1] == [None, 200]


def test_a_body_past_the_limit_is_not_kept(monkeypatch):
    monkeypatch.setattr(limits, "FRAME_BYTES", 1000)

    at, past = served(*(post(header="api-key: KEY", body="x" * size) for size in (1000, 1_000_000)))[2]

    assert (at.oversized, len(at.body), past.oversized) == (False, 1000, True)
    assert len(past.body) <= 1000
