#!/usr/bin/env python3
"""Runs the servers as programs. RealClientsTest needs curl, openssl, wrk and redis-tools."""

import contextlib
import queue
import re
import socket
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import IO

PROGRAM_DIRECTORY = Path("examples/servers")
TIMEOUT_SECONDS = 50


def read_lines(stream: IO[str], count: int) -> list[str]:
    """Returns the next `count` lines, or raises queue.Empty after TIMEOUT_SECONDS."""
    result: queue.SimpleQueue[list[str]] = queue.SimpleQueue()
    threading.Thread(target=lambda: result.put([stream.readline() for _ in range(count)]),
                     daemon=True).start()
    return [line.rstrip("\n") for line in result.get(timeout=TIMEOUT_SECONDS)]


@contextlib.contextmanager
def run_server(program: str, *flags: str) -> Iterator[int]:
    """Yields the port of a server, which must then exit with 0 on SIGTERM."""
    with subprocess.Popen([PROGRAM_DIRECTORY / program, "--listen=127.0.0.1:0", *flags],
                          stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield int(read_lines(server.stdout, 1)[0].removeprefix("listening on 127.0.0.1:"))
            server.terminate()
            assert server.wait(TIMEOUT_SECONDS) == 0, f"{program} exited with {server.returncode}"
        finally:
            server.kill()


def run_command(*command: str, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, check=True, timeout=TIMEOUT_SECONDS).stdout


def run_curl(*arguments: str, stdin: str = "") -> str:
    return run_command("curl", "--silent", "--show-error", "--noproxy", "*", *arguments,
                       stdin=stdin)


@contextlib.contextmanager
def run_https_server() -> Iterator[tuple[int, Path]]:
    """Yields the port of an HTTPS server, and the file of its certificate for 127.0.0.1."""
    with tempfile.TemporaryDirectory() as directory:
        certificate, key = Path(directory, "certificate.pem"), Path(directory, "key.pem")
        run_command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-out", str(certificate),
                    "-keyout", str(key))
        with run_server("http", f"--cert={certificate}", f"--key={key}") as port:
            yield port, certificate


class ProgramsTest(unittest.TestCase):

    def test_sigterm_stops_servers_that_have_a_client(self) -> None:
        with socket.socket() as client:
            client.settimeout(TIMEOUT_SECONDS)
            with run_server("kv", "--grace=1 H") as backend, \
                    run_server("proxy", f"--backend=127.0.0.1:{backend}", "--grace=10ms") as port:
                client.connect(("127.0.0.1", port))
                client.sendall(b"PING\r\n")
                self.assertEqual(client.recv(100), b"+PONG\r\n")
            self.assertRaises(ConnectionResetError, client.recv, 100)

    def test_invalid_flags_are_reported(self) -> None:
        for program, flag, message in [
            ("http", "--listen=nowhere", "no port"),
            ("http", "--timeout=30", "--timeout is '30'; it must be a positive duration"),
            ("http", "--cert=a.pem", "both --cert and --key"),
            ("http", "--max_header_bytes=0", "max_header_bytes must be positive"),
            ("kv", "--max_connections=0", "at least 1"),
            ("kv", "stray", "unexpected argument 'stray'"),
            ("proxy", "--procs=1", "--backend"),
        ]:
            with self.assertRaises(subprocess.CalledProcessError) as caught:
                run_command(str(PROGRAM_DIRECTORY / program), "--listen=127.0.0.1:0", flag)
            self.assertIn(message, caught.exception.output)


class RealClientsTest(unittest.TestCase):

    def test_curl(self) -> None:
        with run_server("http") as port:
            url = f"http://127.0.0.1:{port}/"
            self.assertEqual(run_curl("--write-out", "%{num_connects} ", url, url),
                             "Hello, world!\n1 Hello, world!\n0 ")
            self.assertIn("Content-Length: 14", run_curl("--head", url))
            self.assertEqual(run_curl("--http1.0", url), "Hello, world!\n")
            status = ("--output", "/dev/null", "--write-out", "%{http_code}")
            self.assertEqual(run_curl(*status, url + "missing"), "404")
            self.assertEqual(run_curl(*status, "--header", "Long: " + "x" * 50_000, url), "431")
            body = "x" * 5_000_000
            self.assertEqual(run_curl(*status, "--data-binary", "@-", url, stdin=body), "413")

    def test_curl_streams_bodies_over_https(self) -> None:
        with run_https_server() as (port, certificate):
            url = f"https://127.0.0.1:{port}/"
            trust = ("--cacert", str(certificate))
            self.assertEqual(run_curl(*trust, "--write-out", "%{num_connects} ", url,
                                      url + "hello/a%20b"), "Hello, world!\n1 Hello, a b!\n0 ")
            body = "".join(map(str, range(100_000)))
            # Without "100 Continue", curl would wait for longer than TIMEOUT_SECONDS.
            expect = ("--header", "Expect: 100-continue", "--expect100-timeout", "100")
            for flags in ("--header", "Transfer-Encoding: chunked"), ("--http1.0",), expect:
                echoed = run_curl(*trust, *flags, "--data-binary", "@-", url + "echo", stdin=body)
                self.assertTrue(echoed == body, flags)

    def test_openssl_s_client(self) -> None:
        with run_https_server() as (port, certificate):
            client = ("openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-ign_eof", "-CAfile",
                      str(certificate), "-verify_return_error", "-verify_ip", "127.0.0.1")
            request = "GET / HTTP/1.1\nHost: test\nConnection: close\n\n"
            session = str(certificate.with_name("session"))
            for version in "-tls1_2", "-tls1_3":
                report = run_command(*client, version, "-alpn", "h2,http/1.1", "-sess_out", session,
                                     stdin=request)
                self.assertIn("ALPN protocol: http/1.1", report)
                self.assertIn("Hello, world!", report)
                report = run_command(*client, version, "-sess_in", session, stdin=request)
                self.assertIn("Reused, ", report)
            for flags, alert in [(("-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0"), "protocol version"),
                                 (("-tls1_2", "-cipher", "AES128-SHA"), "handshake failure"),
                                 (("-alpn", "h2"), "no application protocol")]:
                with self.assertRaises(subprocess.CalledProcessError) as caught:
                    run_command(*client, *flags, stdin=request)
                self.assertIn(f"alert {alert}", caught.exception.output)

    def test_wrk_directly_and_through_the_proxy(self) -> None:
        with run_server("http") as direct, \
                run_server("proxy", f"--backend=127.0.0.1:{direct}") as proxied:
            for port in direct, proxied:
                report = run_command("wrk", "--threads=1", "--connections=200", "--duration=2s",
                                     "--timeout=30s", f"http://127.0.0.1:{port}/")
                self.assertRegex(report, r"\b[1-9]\d{2,} requests in")
                self.assertNotRegex(report, "Socket errors|Non-2xx")

    def test_redis_cli(self) -> None:
        with run_server("kv") as port:
            cli = ("redis-cli", "-h", "127.0.0.1", "-p", str(port))
            replies = run_command(*cli, stdin='ping\nset k "a b"\nget k\nincr n\ndel k n\nget k\n')
            self.assertEqual(replies, "PONG\nOK\na b\n1\n2\n\n")
            report = run_command(*cli, "--pipe", stdin="INCR n\r\n" * 1000)
            self.assertIn("errors: 0, replies: 1000", report)
            with subprocess.Popen([*cli, "subscribe", "news"], stdout=subprocess.PIPE,
                                  text=True) as subscriber:
                try:
                    assert subscriber.stdout
                    self.assertEqual(read_lines(subscriber.stdout, 3), ["subscribe", "news", "1"])
                    self.assertEqual(run_command(*cli, "publish", "news", "hi"), "1\n")
                    self.assertEqual(read_lines(subscriber.stdout, 3), ["message", "news", "hi"])
                finally:
                    subscriber.kill()

    def test_redis_benchmark(self) -> None:
        with run_server("kv") as port:
            address_flags = ("-h", "127.0.0.1", "-p", str(port))
            benchmark = ("redis-benchmark", *address_flags, "-q")
            report = run_command(*benchmark, "-n", "10000", "-t", "ping,set,get,incr")
            self.assertEqual(re.findall(r"(\w+): [\d.]+ requests per second", report),
                             ["PING_INLINE", "PING_MBULK", "SET", "GET", "INCR"])
            self.assertNotRegex(report, "WARN|ERR")
            run_command(*benchmark, "-n", "16000", "-P", "16", "incr", "pipelined")
            count = run_command("redis-cli", *address_flags, "get", "pipelined")
            self.assertEqual(count, "16000\n")


if __name__ == "__main__":
    unittest.main()
