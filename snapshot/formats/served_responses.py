"""Which replies of a script are served as the responses that were recorded for them."""

from collections.abc import Iterator
from dataclasses import replace

from snapshot.formats import responses, script
from snapshot.formats.log import Log
from snapshot.formats.responses import Purpose, Queue, Response, StoredResponse, digest_of_reply
from snapshot.formats.script import Milestone, Script, ScriptEntry


def with_own_responses(plain: Script, given: list[Response], logs: list[Log]) -> Script:
    """For the responses and logs of a run, which no file holds yet."""
    return with_responses(plain, [StoredResponse(one, 0, False) for one in given], logs)


def with_responses(plain: Script, stored: list[StoredResponse], written: list[Log], path: str = "") -> Script:
    """`written` are the fixtures as their files have them, which newer `scrub` rules have not changed."""
    spelled, own = script.logged(plain.fixtures), script.logged(written)
    queues: dict[Queue, list[ScriptEntry]] = {}
    notes: list[str] = []
    for queue, entries in plain.queues.items():
        pairs = zip(spelled.get(queue, ()), own.get(queue, ()), strict=True)
        ties = {digest_of_reply(today): digest_of_reply(then) for today, then in pairs}
        digests = [
            ties.get(digest_of_reply(one.chunks), "?") if one.kind == "chunks" else "?" for one in entries
        ]
        recorded = [one for one in stored if one.response.queue == queue]
        places = responses.matched([one.response for one in recorded], digests)
        queues[queue] = list(_entries(queue, entries, recorded, places))
        edits = list(_notes(queue, recorded, set(places.values()), path))
        bare = ", ".join(queue.name(number + 1) for number in range(len(entries)) if number not in places)
        notes += edits or [f"{path} has no response for {bare}, so the chunks are served there."] * bool(bare)
    return replace(
        plain,
        roles=[replace(one, entries=queues[Queue(Purpose.REPLY, n)]) for n, one in enumerate(plain.roles)],
        titles=queues[Queue(Purpose.TITLE)],
        others=[one.response for one in stored if one.response.purpose is Purpose.OTHER],
        notes=notes,
    )


def _entries(
    queue: Queue, entries: list[ScriptEntry], recorded: list[StoredResponse], places: dict[int, int]
) -> Iterator[ScriptEntry]:
    """A response that the agent did not log gets an entry of its own."""
    after = Milestone(turns=int(queue.purpose is Purpose.TITLE))

    def unlogged(start: int, end: int | None) -> Iterator[ScriptEntry]:
        spare = (one.response for one in recorded[start:end] if not one.response.chunks)
        return (ScriptEntry("chunks", [], after=after, response=one) for one in spare)

    done = 0
    for number, entry in enumerate(entries):
        place = places.get(number)
        if place is None:  # it was edited, and stands for the next that was logged
            end = next((n for n in range(done, len(recorded)) if recorded[n].response.chunks), done)
        else:
            end = place
        yield from unlogged(done, end)
        yield entry if place is None else replace(entry, response=recorded[place].response)
        done = end + (place is not None)
    yield from unlogged(done, None)


def _notes(queue: Queue, recorded: list[StoredResponse], served: set[int], path: str) -> Iterator[str]:
    for place, (response, line, is_edited) in enumerate(recorded):
        if response.chunks and place not in served:
            yield (
                f"{path}:{line} is not served: {queue.name(place + 1)} has been edited or removed, so the "
                "edited chunks are served. Storing the run drops that response, and with it whatever chunks "
                "cannot say."
            )
        elif is_edited:
            yield (
                f"{path}:{line} has been edited, and is served in place of the fixture's chunks for "
                f"{queue.name(place + 1)}. Storing the run makes them agree."
            )
