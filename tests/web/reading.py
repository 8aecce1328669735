"""Reads a page as a person does."""

import html
import json
import re
import time

from tests.support.cli import eventually


def words(response):
    """The text of its main part, on one line."""
    main = re.sub(r"<(script|svg).*?</\1>", "", response.text.partition("<main")[2], flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def figure(response, name):
    """A chart's layout, and its traces by their names."""
    assert response.status_code == 200, words(response)
    found = json.loads(re.search(rf'id="{name}-figure"[^>]*>(.*?)</script>', response.text)[1])
    return found["layout"], {trace.get("name"): trace for trace in found["data"]}


def link(response, label):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>[^<]*{label}', response.text)[1])


def hidden_fields(response):
    """What the page's buttons would send."""
    found = {}
    for name, value in re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text):
        found.setdefault(name, []).append(html.unescape(value))
    return found


def field_errors(response):
    found = re.findall(r'id="(\w+)-error"[^>]*>(.*?)</p>', response.text, flags=re.S)
    return {name: html.unescape(re.sub(r"<[^>]*>", "", text)) for name, text in found}


def when_ended(http, run):
    """The page at the address `run`, once it has stopped following the run."""

    def read():
        return http.get(run, params={"log": 1})

    def ended():
        time.sleep(1)  # Each look is several calls to Prefect, which the run needs too.
        return "data-stale" not in (page := read()).text and page

    return eventually(ended, 600, lambda: words(read()))
