"""An experiment of another package gets its form, its page and its place in the lists."""

import re
from importlib.metadata import EntryPoint
from typing import Annotated, Literal

import pytest

from coldlap.core.answer import Answer
from coldlap.core.metric import Estimate
from coldlap.core.request import OnOnePool, Option
from coldlap.experiments.base import Experiment, Group, OutputFile
from coldlap.measure.strategies import Fixed
from coldlap.output.blocks import Bars, Chart, Dot, Facts, Heading, Note, Sentence, Table
from coldlap.plugins import EXPERIMENTS
from coldlap.store.answers import save_answer
from coldlap.store.runs import save_run
from coldlap.web.offline import offline_page
from tests.web.reading import field_errors, link, words
from tests.web.story import tell

TAG = "<i>net</i>"


class SoakRequest(OnOnePool):
    model: Annotated[str, Option("MODEL", "", "side")]
    rounds: int = 2
    """How often to soak it."""
    liquid: Literal["water", "tea"] = "water"


class Soaked(Answer):
    experiment = "soak"

    name: str


class Soak(Experiment):
    """Soak a model."""

    label = "Soaking"
    request, answer = SoakRequest, Soaked
    files = {"name": OutputFile("Also write its name.", "a name", b"", lambda answer: answer.name)}

    def plan(self, planner, request):
        job = planner.side(request.model, request)
        return [Group({"wet": job}, Fixed(request.rounds), request.rounds)]

    def blocks(self, answer):
        name, zero, wide = answer.name, Estimate(median=0), Estimate(median=-2, low=-3, high=1)
        yield from (Heading(name), Sentence(name), Note(name), Facts(name, {name: name}))
        yield from (Table([{name: name}]), Table([]), Chart(name, name, []), Bars(name, []))
        yield Chart(name, name, [Dot(name, zero, zero, mark=name)], name, [1e9], [0])
        yield Bars(name, [(name, wide, "bad")], name)


@pytest.fixture(autouse=True)
def _installed(monkeypatch):
    for name, value in (("soak", f"{__name__}:Soak"), ("broken", "absent:Nothing")):
        monkeypatch.setitem(EXPERIMENTS._entries, name, [EntryPoint(name, value, "")])


def test_its_form_follows_from_its_request(client):
    form = client.get(link(client.get("/measure"), "Soaking"))
    planned = client.get("/measure?kind=soak&model=mv3&rounds=17&liquid=tea&plan=1")
    refused = client.get("/measure?kind=soak&rounds=x&plan=1")
    wrong = client.get("/measure?kind=soak&model=mv3&rounds=x&liquid=oil&plan=1")

    assert "How often to soak it. Liquid water tea" in words(form)
    assert re.search("installed 17 .* Start the soaking", words(planned))
    assert "model" in field_errors(refused)
    assert field_errors(wrong).keys() == {"rounds", "liquid"}


def test_its_answer_is_listed_and_has_a_page_and_a_file_in_which_text_stays_text(home, client):
    answer = Soaked(id="soaked", name=TAG)
    save_run(home.db, answer.id, SoakRequest(model="mv3"), experiment="soak")
    save_answer(home.db, answer, ())

    page = client.get(link(client.get("/runs"), "See the soaking"))
    file = offline_page(answer, Soak().blocks(answer))

    for text in (page.text, file):
        assert (TAG in text, text.count("&lt;i&gt;net")) == (False, 19)
        assert (text.count("<circle"), text.count("<rect"), text.count('"limit"')) == (1, 1, 1)
    assert not re.search(r"<script|<link|src=|href=", file)
    assert link(client.get("/runs/soaked"), "See the soaking") == "/answers/soaked"
    assert client.get(link(page, "JSON")).json()["name"] == TAG
    assert client.get(link(page, "Download a name")).text == TAG


def test_a_profile_offers_its_trace_and_is_no_comparison(home, client):
    tell(home)

    assert client.get(link(client.get("/profiles/profiled"), "a trace")).json()["traceEvents"]
    assert client.get("/api/comparisons/profiled").status_code == 404
