"""The simulated phone's /system/bin: mksh, toybox, and stand-ins that ask the simulator."""

import shlex
import shutil
import socket
import threading
from contextlib import suppress
from pathlib import Path

from tests.sim.phone.runners import Process
from tests.sim.phone.tools import TOOLS, Call

# Only what Android has too, and nothing that could reach past the phone's own folder by mistake.
_TOYBOX = (
    "base64 basename cat chmod chown cp cut date dirname du echo false find flock grep head ln ls "
    "mkdir mv nc nohup printf rm rmdir sed sha256sum sleep sort stat tail tar tee test "
    "timeout touch toybox true wc xargs"
)
_END = b"--end--\0"


def install(folder: Path):
    folder.mkdir(parents=True)
    (folder / "sh").symlink_to(shutil.which("mksh"))
    for name in _TOYBOX.split():
        (folder / name).symlink_to(shutil.which("toybox"))
    for script in (Path(__file__).parent / "bin").iterdir():
        text = script.read_text().replace("/usr/bin/env sh", shutil.which("mksh"))
        (folder / script.name).write_text(text)
        (folder / script.name).chmod(0o755)
    if qemu := shutil.which("qemu-aarch64"):
        (folder / "qemu-aarch64").symlink_to(qemu)
    for name in TOOLS:
        (folder / name).symlink_to("ask")


def listen(handle) -> socket.socket:
    """A loopback port on which each connection gets a thread. Shut it down to stop."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve(connection):
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handle(connection)

    def accept():
        with listener, suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener


def answer_tool(phone, connection):
    request = b""
    while not request.endswith(_END):
        if not (more := connection.recv(65536)):
            return
        request += more
    pid, uid, cwd, cores, tool, *arguments = request.decode().split("\0")[:-2]
    call = Call(pid, uid, cwd, cores, arguments)
    with phone.lock:
        phone.hardware.settle()
        answer = Process(phone, call).answer() if tool == "runner" else TOOLS[tool](phone, call)
    code = [
        f"sleep {answer.after_s:.3f}" if answer.after_s else ":",
        f"print -rnu2 -- {shlex.quote(answer.stderr)}",
        f"print -rn -- {shlex.quote(answer.stdout)}",
        f"exit {answer.status}",
    ]
    connection.sendall("\n".join(code).encode())
