import shutil
from pathlib import Path

import pytest
from coldlap.lab.flows import PACKAGED, flow_file, flow_names, needs_server

from coldlap.core.errors import InputError
from coldlap.lab.lab import Lab
from coldlap.orchestrate.flows import load_flow

RELEASED = sorted(Path(__file__).parents[1].glob("formats/*/lab/flows/*.py"))
assert RELEASED


@pytest.mark.parametrize("copy", [*RELEASED, PACKAGED / "benchmark.py"], ids=lambda f: f.stem)
@pytest.mark.parametrize("saved", [{}, {"newline": "\r\n"}, {"encoding": "utf-8-sig"}], ids=str)
def test_an_unedited_copy_gives_way_to_the_packaged_flow(lab, copy, saved):
    (lab / "flows" / copy.name).write_text(copy.read_text(), **saved)
    assert flow_file(Lab(lab), copy.stem) == PACKAGED / copy.name


def test_flows_come_from_the_package_one_by_one(lab):
    (lab / "flows/compare.py").unlink()
    with (edited := lab / "flows/benchmark.py").open("a") as file:
        file.write("print('mine')\n")
    assert flow_file(Lab(lab), "compare") == PACKAGED / "compare.py"
    assert flow_file(Lab(lab), "benchmark") == edited
    assert needs_server(edited)
    with pytest.raises(InputError, match="Did you mean 'compare'"):
        flow_file(Lab(lab), "compair")


@pytest.mark.parametrize("name", flow_names(PACKAGED))
def test_a_packaged_flow_needs_no_server(name):
    assert not needs_server(PACKAGED / f"{name}.py")


@pytest.mark.parametrize("copy", RELEASED, ids=lambda file: file.stem)
def test_a_released_flow_still_loads_and_the_packaged_one_has_its_parameters(lab, copy):
    new = load_flow(Lab(lab), copy.stem).parameters.properties
    with Path(shutil.copy(copy, lab / "flows")).open("a") as file:
        file.write("EDITED = True\n")
    old = load_flow(Lab(lab), copy.stem)
    assert old.fn.__globals__["EDITED"]
    assert old.parameters.properties.keys() <= new.keys()
