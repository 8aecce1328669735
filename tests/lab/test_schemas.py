import json

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from coldlap.lab.lab import BUILT_IN
from coldlap.lab.schemas import SCHEMAS, copy_lab, schema_of, write_schemas


def faults(folder, data):
    return [error.message for error in Draft7Validator(schema_of(folder)).iter_errors(data)]


@pytest.mark.parametrize("folder", SCHEMAS)
def test_every_shipped_file_fits_its_schema(folder):
    Draft7Validator.check_schema(schema := schema_of(folder))
    files = sorted((BUILT_IN / folder).glob("*.yaml"))
    assert files
    for file in files:
        Draft7Validator(schema).validate(YAML(typ="safe").load(file))


@pytest.mark.parametrize(
    ("folder", "good", "bad"),
    [
        ("models", {"models": [{"weights": "seeded"}]}, {"models": [{"wieghts": "seeded"}]}),
        ("models", {"quality": "models/mine.py:score"}, {"quality": "top7"}),
        ("devices", {"kind": "adb", "clocks": "locked"}, {"kind": "adb", "hosts": ["pi"]}),
        ("devices", {"kind": "ssh", "hosts": "pi"}, {"kind": "bluetooth"}),
    ],
)
def test_a_schema_takes_the_short_forms_and_marks_a_wrong_key(folder, good, bad):
    assert (faults(folder, good), bool(faults(folder, bad))) == ([], True)


def test_a_key_is_described_by_its_docstring():
    assert "manual" in schema_of("deployments")["properties"]["parameters"]["description"]


def test_a_new_lab_has_its_schemas_and_only_coldlaps_own_are_renewed(tmp_path):
    copy_lab(tmp_path)
    named = json.loads((tmp_path / ".vscode/settings.json").read_text())["yaml.schemas"]
    assert [json.loads((tmp_path / path).read_text()) for path in named] == [
        *map(schema_of, SCHEMAS)
    ]
    stale, foreign = (tmp_path / path for path in list(named)[:2])
    stale.write_text(stale.read_text().replace("weights", "older"))
    foreign.write_text("{}")
    assert (write_schemas(tmp_path), foreign.read_text()) == ([stale], "{}")
