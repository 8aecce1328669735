"""Reads a page as a person does."""

import html
import json
import re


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
