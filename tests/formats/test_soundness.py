"""A token takes a value of this run and no more, and takes it wherever and whenever the run is."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from snapshot.agent import folder
from snapshot.formats.dates import Period
from snapshot.formats.host_facts import Host, HostFacts
from snapshot.formats.log import Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.places import Places, mangled, marked
from snapshot.formats.rules import Rules
from snapshot.formats.tokens import escape, unescape
from tests.model.wires.fuzz import seeded


@dataclass
class Run:
    root: str
    now: datetime
    hostname: str
    user: str
    session: str
    port: int

    def normalise(self, template):
        cwd, url = f"{self.root}/snapshot-cwd", f"http://127.0.0.1:{self.port}"
        paths = {"cwd": (cwd,), "home": (f"{self.root}/home",), "run": (self.root,)}
        places = replace(Places.of_run(paths, {"{{modelUrl}}": url}), macos=False)
        facts = HostFacts(Host(Period(self.now, self.now + timedelta(seconds=1)), self.hostname, self.user))
        normaliser = Normaliser([Log({"type": "session", "id": self.session}, [])], places, Rules())
        text = template.format(**vars(self), **mangled(cwd), cwd=cwd, url=url)
        return normaliser.prose(native=True)(facts(places.tokenise(escape(text))), "")


def run_folder(base, letters):
    return f"{base}/snapshot-{marked(letters[: folder.name_length(base)])}"


runs = st.builds(
    Run,
    st.builds(
        run_folder,
        st.sampled_from(["/tmp", "/var/tmp/a_b.c", "/home/Anna Lee/tmp", "/mnt/é"]),
        st.text("abc012", min_size=64, max_size=64),
    ),
    st.datetimes(datetime(2027, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(["annas-laptop.local", "buildserver", "ci-01", "vm", "runner"]),
    st.sampled_from(["anna", "root", "runner"]),
    st.uuids(version=4).map(str),
    st.integers(1024, 65535),
)
# No two of these say the same, so each must stay apart from all the others.
VALUES = [
    *("{cwd}", "{root}/home", "{root}", "file://{cwd}/a", "{url}/v1", "{session}"),
    *("{relative}", "{dashed}", "{slug}", "{word}", "{underscored}", "{encoded}"),
    *("{now:%Y-%m-%d}", "{now:%Y/%m/%d}", "{now:%d.%m.%Y}", "{now:%B %d, %Y}", "{now:%Y-%m-%d (%A)}"),
    *("{now:%Y-%m-%d %H:%M}", "{now:%Y-%m-%d %H:%M:%S}", "{now:%Y-%m-%dT%H:%M:%S.%fZ}", "{now:%a %d %b %Y}"),
    *("Host: {hostname}", "User: {user}"),
]
LOOKALIKES = [
    *("{{{{cwd}}}}", "{{{{home}}}}", "{{{{date}}}}", "{{{{sessionId}}}}", "{{{{literal:cwd}}}}"),
    *("Host: {{{{hostname}}}}", "Host: localhost", "{{{{cwd:slug}}}}", "{{{{modelUrl}}}}/v1"),
    *("/srv/snapshot-cwd", "/private{cwd}", "{cwd}2", "{cwd}\\a", "{cwd}/a", "{root}/home/snapshot-cwd"),
    *("2020-02-02", "0f8fad5b-d9cb-469f-a165-70867728950e", "1f8fad5b-d9cb-469f-a165-70867728950e"),
    *("a test runner", "the root", "on Monday"),
]
PIECES = VALUES + LOOKALIKES
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4)


@seeded
@given(runs, texts, texts)
def test_texts_that_differ_outside_this_runs_values_never_normalise_alike(run, before, after):
    found = {run.normalise("; ".join([*before, piece, *after])) for piece in PIECES}
    assert len(found) == len(PIECES)


@seeded
@given(runs, runs, st.permutations(PIECES), st.sampled_from(["; ", "\n", '", "']))
def test_a_run_moved_to_other_surroundings_always_normalises_alike(here, there, pieces, between):
    assert here.normalise(between.join(pieces)) == there.normalise(between.join(pieces))


@seeded
@given(st.lists(st.sampled_from(["{{", "{", "}}", "}", "literal:", "cwd", ":", "fromRequest:", " "])))
def test_escaping_loses_nothing(pieces):
    text = "".join(pieces)
    assert unescape(escape(text)) == text
    assert "{{cwd}}" not in escape(text)
