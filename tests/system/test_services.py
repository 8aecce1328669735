import errno

from coldlap.system import child as services
from coldlap.system.child import Child
from tests.support.cli import eventually


def test_a_start_that_fails_is_tried_again(monkeypatch):
    monkeypatch.setattr(services, "_RESTART_S", 0)
    commands = iter([["true"], None, ["sleep", "600"]])

    def start():
        if not (argv := next(commands)):
            raise OSError(errno.ENOSPC, "No space left on device")
        return Child(argv)

    service = services.Service("test", start, 0)
    eventually(lambda: service.revive() or service.child.process.args[0] == "sleep")
    assert service.child.process.poll() is None
    service.close()


def test_a_log_keeps_its_last_lines_and_stops_growing(monkeypatch, tmp_path):
    monkeypatch.setattr(services, "MAX_LOG_BYTES", 6400)
    log, go = tmp_path / "log", tmp_path / "go"
    script = f"seq 10000; until [ -e {go} ]; do sleep 0.1; done; echo later; sleep 600"
    service = services.Service("test", lambda: Child(["sh", "-c", script], log=log), 0)
    eventually(lambda: log.read_text().endswith("10000\n"))
    service.revive()
    go.touch()
    eventually(lambda: log.read_text().endswith("9999\n10000\nlater\n"))
    assert log.stat().st_size < 200
    service.close()
