"""What the tap makes of traffic that the protocol allows."""

import json

from snapshot.agent.mcp.journal import Journal, Link


def ask(link, id, method, **params):
    return link.from_agent(
        json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()
    )


def answer(link, id, **outcome):
    link.from_server({"jsonrpc": "2.0", "id": id, **outcome})


def test_an_empty_cursor_leads_to_another_page_also_on_another_connection():
    journal = Journal()
    ask(first := Link(journal), 1, "tools/list")
    answer(first, 1, result={"tools": [{"name": "a"}], "nextCursor": ""})
    assert (journal.traffic.listings, journal.traffic.first_pages) == ([], [{"name": "a"}])

    ask(second := Link(journal), 1, "tools/list", cursor="")
    answer(second, 1, result={"tools": [{"name": "b"}]})

    assert (journal.traffic.listings, journal.traffic.first_pages) == ([[{"name": "a"}, {"name": "b"}]], None)


def test_a_refusal_stands_only_until_the_agent_tries_again():
    link = Link(journal := Journal())
    ask(link, 1, "initialize")
    answer(link, 1, error={"code": -32022, "message": "Unsupported"})
    assert journal.stands_refused

    ask(link, 2, "server/discover")
    answer(link, 2, result={"capabilities": {"tools": {}}})

    assert (journal.stands_refused, journal.refusal) == (False, None)


def test_a_request_of_the_servers_is_not_taken_for_the_answer_with_its_id():
    link = Link(journal := Journal())
    ask(link, 1, "tools/call", name="a")
    link.from_server({"jsonrpc": "2.0", "id": 1, "method": "roots/list"})
    link.from_agent(b'{"jsonrpc": "2.0", "id": 1, "result": {"roots": []}}')
    answer(link, "1", result={"content": ["for another id"]})
    assert journal.unanswered

    meta = {"io.modelcontextprotocol/serverInfo": {"version": "2"}}
    answer(link, 1, result={"content": [], "resultType": "complete", "_meta": meta})

    assert [call.outcome for call in journal.traffic.calls] == [{"result": {"content": []}}]
