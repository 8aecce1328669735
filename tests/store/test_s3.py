"""MinIO behind a relay that plays an overloaded server."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from coldlap.core.errors import DeviceError
from coldlap.store.buckets import bucket_at

SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"


@pytest.fixture
def refusals(s3, monkeypatch):
    """How many of the next requests of each method are answered with SlowDown."""
    refusals = {}

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def log_message(self, *_):
            pass

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if refusals.get(self.command, 0) > 0:
                refusals[self.command] -= 1
                status, headers, answer = 503, [("Content-Length", len(SLOW_DOWN))], SLOW_DOWN
            else:
                minio = http.client.HTTPConnection("127.0.0.1", s3.port)
                minio.request(self.command, self.path, body, dict(self.headers))
                reply = minio.getresponse()
                status, headers, answer = reply.status, reply.getheaders(), reply.read()
                minio.close()
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = relay

    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{relay.server_port}")
        yield refusals
        relay.shutdown()


def test_a_program_in_several_parts_travels_both_ways_past_slow_down(s3, refusals, tmp_path):
    bucket = bucket_at(f"s3://{s3.new_bucket()}")
    (program := tmp_path / "model.pte").write_bytes(bytes(range(256)) * 36_000)
    refusals.update(PUT=2, GET=2)
    bucket.put_file("model.pte", program)
    assert bucket.get("model.pte", tmp_path / "back.pte")
    assert (tmp_path / "back.pte").read_bytes() == program.read_bytes()
    assert refusals == {"PUT": 0, "GET": 0}


def test_a_server_that_stays_busy_is_not_blamed_on_the_credentials(s3, refusals, tmp_path):
    (program := tmp_path / "model.pte").write_text("weights")
    refusals.update(PUT=99)
    with pytest.raises(DeviceError, match=r"model\.pte: SlowDown\. The server is busy"):
        bucket_at(f"s3://{s3.new_bucket()}").put_file("model.pte", program)
