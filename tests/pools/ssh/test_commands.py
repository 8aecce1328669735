"""The commands on a board behind a real sshd, as a user runs them."""

import json
import platform

import pytest

from tests.support.cli import coldlap_here

BRIEF = {
    "lap_s": 0,
    "turns_s": 0.05,
    "keep_free_mb": 0,
    "sampling": {"trust_within": 1e99, "max_slowdown": 1000},
}


@pytest.fixture
def board(sshd, lab, exported, native_build):
    native_build(platform.machine())
    exported("tiny")
    added = sshd.add()
    (lab / "devices/boards.yaml").write_text(json.dumps(sshd.pool(**BRIEF)))
    return added


def test_a_board_is_measured_and_compared_with_no_runtime_of_the_users(board):
    ran = coldlap_here("run", "tiny", "--pool", "boards", "--laps", 2, "--json")
    assert ran.status == 0, ran.err
    [result] = ran.json["results"]
    assert (result["device"], result["runner"], result["trusted"]) == ("board", "native", True)
    assert result["output"]["sqnr_db"] > 60
    compared = coldlap_here("compare", "tiny", "tiny", "--pool", "boards", "--pairs", 6, "--json")
    assert compared.status == 0, compared.err
    assert "could not take turns" not in compared.out
    assert board.processes() == []
