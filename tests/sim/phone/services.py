"""What a stream can ask of the simulated phone: a shell, files, or root."""

import os
import signal
import struct
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)


def serve(phone, stream, service):
    name, _, command = service.partition(":")
    if name == "sync":
        _sync(phone, stream)
    elif name == "root":
        _root(phone, stream)
    elif name.partition(",")[0] in ("shell", "exec"):
        _shell(phone, stream, command, framed="v2" in name.split(","))


def _root(phone, stream):
    if phone.root not in ("adb", "aosp"):
        stream.write(b"adbd cannot run as root in production builds\n")
    elif phone.adbd_is_root:
        stream.write(b"adbd is already running as root\n")
    else:
        stream.write(b"restarting adbd as root\n")
        threading.Timer(0.05, _restart_as_root, [phone]).start()


def _restart_as_root(phone):
    phone.drop_links()
    phone.adbd_is_root = True


def _shell(phone, stream, command, framed):
    phone.commands.append(command)
    process = subprocess.Popen(
        [phone.bin / "sh", "-c", phone.on_disk(command)],
        env=phone.environment(),
        cwd=phone.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if framed else subprocess.STDOUT,
        start_new_session=True,
        bufsize=0,
    )

    def send(kind, data):
        stream.write(struct.pack("<BI", kind, len(data)) + data if framed else data)

    def forward(kind, pipe):
        with pipe, suppress(EOFError, OSError):
            while data := pipe.read(65536):
                send(kind, data.replace(os.fsencode(phone.storage), b""))

    threading.Thread(target=_feed, args=(stream, process, framed), daemon=True).start()
    errors = threading.Thread(target=forward, args=(_STDERR, process.stderr), daemon=True)
    if framed:
        errors.start()
    forward(_STDOUT, process.stdout)
    status = process.wait()
    if framed:
        errors.join(1)
        send(_EXIT, bytes([status if status >= 0 else 128 - status]))


def _feed(stream, process, framed):
    """Passes input on. When the stream closes, the shell gets SIGHUP, as from the real adbd."""
    with process.stdin, suppress(EOFError, OSError):
        while True:
            kind, size = struct.unpack("<BI", stream.read(5)) if framed else (_STDIN, 1)
            data = stream.read(size)
            with suppress(BrokenPipeError, ValueError):
                if kind == _STDIN:
                    process.stdin.write(data)
                elif kind == _CLOSE_STDIN:
                    process.stdin.close()
    process.send_signal(signal.SIGHUP)


def _sync(phone, stream):
    while (request := _frame(stream))[0] != b"QUIT":
        name = stream.read(request[1]).decode()
        path = Path(phone.on_disk(name))
        if not Path(os.path.normpath(path)).is_relative_to(phone.storage):
            path = phone.storage / "nowhere" / "else"
        {b"STAT": _stat, b"LIST": _list, b"RECV": _pull, b"SEND": _push}[request[0]](
            phone, stream, path
        )


def _frame(stream):
    return struct.unpack("<4sI", stream.read(8))


def _facts(path):
    if not path.exists():
        return bytes(12)
    found = path.stat()
    return struct.pack("<III", found.st_mode, found.st_size % 2**32, int(found.st_mtime))


def _fail(stream, reason):
    stream.write(b"FAIL" + struct.pack("<I", len(reason)) + reason)


def _stat(_phone, stream, path):
    stream.write(b"STAT" + _facts(path))


def _list(_phone, stream, path):
    for each in path.iterdir() if path.is_dir() else ():
        name = os.fsencode(each.name)
        stream.write(b"DENT" + _facts(each) + struct.pack("<I", len(name)) + name)
    stream.write(b"DONE" + bytes(16))


def _pull(_phone, stream, path):
    if not path.is_file():
        _fail(stream, b"open failed: No such file or directory")
        return
    with path.open("rb") as file:
        while data := file.read(65536):
            stream.write(b"DATA" + struct.pack("<I", len(data)) + data)
    stream.write(b"DONE" + bytes(4))


def _push(phone, stream, path):
    name, comma, mode = str(path).rpartition(",")
    content = bytearray()
    while (request := _frame(stream))[0] == b"DATA":
        content += stream.read(request[1])
    if not comma or len(content) > phone.free_bytes():
        _fail(
            stream, b"write failed: No space left on device" if comma else b"Read-only file system"
        )
        return
    if phone.damaged_pushes and content:
        phone.damaged_pushes -= 1
        content[-1] ^= 1
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(int(mode) & 0o777)
    phone.pushes.append(name.removeprefix(str(phone.storage)))
    stream.write(b"OKAY" + bytes(4))
