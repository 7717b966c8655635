#!/usr/bin/env python3
"""Runs the gateway with a real redis-server. The test itself is the upstream server."""

import http.client
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable

GATEWAY = "examples/gateway/gateway"
TIMEOUT_SECONDS = 30


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"the condition is false after {TIMEOUT_SECONDS} s"
        time.sleep(0.01)


class GatewayTest(unittest.TestCase):

    def setUp(self) -> None:
        directory = self.enterContext(tempfile.TemporaryDirectory())
        self.certificate = f"{directory}/gateway.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                        "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                        "-keyout", self.certificate, "-out", self.certificate],
                       check=True, capture_output=True)
        self.upstream = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.upstream.settimeout(TIMEOUT_SECONDS)
        self.redis_port = find_free_port()
        self.redis = self.start_server(self.redis_port, "redis-server", "--bind", "127.0.0.1",
                                       "--port", str(self.redis_port), "--dir", directory)
        self.port = find_free_port()

    def start_server(self, port: int, *command: str) -> subprocess.Popen[bytes]:
        server = self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.addCleanup(server.kill)
        wait_until(lambda: is_listening(port))
        return server

    def start_gateway(self, timeout_ms: int = 1_000_000) -> subprocess.Popen[bytes]:
        return self.start_server(
            self.port, GATEWAY, f"--listen=127.0.0.1:{self.port}", f"--timeout_ms={timeout_ms}",
            f"--certificate={self.certificate}", f"--redis_port={self.redis_port}",
            f"--upstream=http://127.0.0.1:{self.upstream.getsockname()[1]}")

    def send_request(self, target: str) -> http.client.HTTPSConnection:
        client = http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=TIMEOUT_SECONDS,
            context=ssl.create_default_context(cafile=self.certificate))
        self.addCleanup(client.close)
        client.request("GET", target)
        return client

    def accept_forwarded_request(self, target: str) -> socket.socket:
        connection = self.enterContext(self.upstream.accept()[0])
        connection.settimeout(TIMEOUT_SECONDS)
        self.assertEqual(connection.recv(4096).split()[:2], [b"GET", target.encode()])
        return connection

    def test_forwards_and_numbers_requests(self) -> None:
        self.start_gateway()
        for number in "1", "2":
            client = self.send_request("/a%20b?c=d")
            self.accept_forwarded_request("/a%20b?c=d").sendall(
                b"HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 4\r\n\r\nnone")
            response = client.getresponse()
            self.assertEqual((response.status, response.read()), (404, b"none"))
            self.assertEqual(response.headers["X-Request-Number"], number)

    def test_timeout_is_reported(self) -> None:
        self.start_gateway(timeout_ms=500)
        self.assertEqual(self.send_request("/").getresponse().status, 504)

    def test_failure_of_redis_is_reported_and_counted(self) -> None:
        self.start_gateway()
        self.redis.kill()
        self.redis.wait()
        self.assertEqual(self.send_request("/").getresponse().status, 502)
        metrics = self.send_request("/metrics").getresponse().read().decode()
        self.assertIn("\ngateway_failures 1\n", metrics)
        self.assertIn("weft_goroutines", metrics)

    def test_disconnect_cancels_forwarded_request(self) -> None:
        self.start_gateway()
        client = self.send_request("/")
        forwarded = self.accept_forwarded_request("/")
        client.close()
        self.assertEqual(forwarded.recv(1), b"")

    def test_sigterm_lets_request_finish(self) -> None:
        gateway = self.start_gateway()
        client = self.send_request("/")
        forwarded = self.accept_forwarded_request("/")
        gateway.terminate()
        wait_until(lambda: not is_listening(self.port))
        forwarded.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")
        self.assertEqual(client.getresponse().read(), b"done")
        self.assertEqual(gateway.wait(TIMEOUT_SECONDS), 0)


if __name__ == "__main__":
    unittest.main()
