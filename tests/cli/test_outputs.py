"""No option that writes a file replaces one of another kind."""

from types import SimpleNamespace

import pytest

from coldlap.core.errors import InputError
from coldlap.export.upkeep import copy_out, require_folder
from tests.sim.phone import make_program
from tests.support.cli import coldlap_here


@pytest.mark.parametrize(
    "command", [("profile", "new.pte", "--trace"), ("choose", "new.pte", "--html")]
)
def test_a_trace_or_page_replaces_only_an_earlier_one(tmp_path, command):
    own = {"--trace": b'{"traceEvents": []}', "--html": b"<!doctype html>"}[command[-1]]
    program = make_program(path := tmp_path / "old.pte").read_bytes()
    for content in (program, b'{"vocabulary": []}', own, b""):
        path.write_bytes(content)
        # An allowed file lets the command go on, as far as the program that is missing.
        said = coldlap_here(*command, path).err
        assert ("new.pte" if content in (own, b"") else f"would replace {path}") in said
        assert path.read_bytes() == content


def test_a_backup_a_new_lab_and_its_schemas_leave_other_files_alone(tmp_path):
    lab = tmp_path / "mine"
    mine = [lab / name for name in ("old.pte", "schemas/models.json", "devices/host.yaml")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("kind: host")
    assert coldlap_here("store", "backup", mine[0]).status == 2
    assert coldlap_here("init", lab).status == coldlap_here("schema", "--lab", lab).status == 0
    assert {path.read_text() for path in mine} == {"kind: host"}


@pytest.mark.parametrize("name", ["net.pte", "net.weights.ptd", "net.tokenizer.json"])
def test_an_export_replaces_its_earlier_copies_and_nothing_else(tmp_path, name):
    (weights := tmp_path / "weights.ptd").write_bytes(b"\0\0\0\0FT01")
    (tokenizer := tmp_path / "tokenizer.json").write_text("{}")
    path, out = make_program(tmp_path / "model.pte"), tmp_path / "out"
    program = SimpleNamespace(path=path, data=[weights], tokenizer=tokenizer)
    export = SimpleNamespace(title="net", weights="pretrained")
    require_folder(out, [export])
    assert copy_out(export, program, out) == copy_out(export, program, out)
    (out / name).write_text("my notes")
    with pytest.raises(InputError, match=f"--out would replace .*{name}"):
        copy_out(export, program, out)
    assert (out / name).read_text() == "my notes"
