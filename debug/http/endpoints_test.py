#!/usr/bin/env python3
"""Queries the debug endpoints of a server on a loopback address.

Without arguments it runs EndpointsTest. PprofTest needs Go, or pprof's path in WEFT_PPROF.
"""

import http.client
import os
import re
import select
import subprocess
import tempfile
import time
import unittest
from html.parser import HTMLParser

TIMEOUT_SECONDS = 40
SPECIAL_TEXT = b'"</title></td><script>&\\\n\xff'
ESCAPED_TEXT = '"</title></td><script>&\\\\n\\xff'


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.links: list[str] = []
        self.texts: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name == "href" and value]

    def handle_data(self, data: str) -> None:
        self.texts.append(data.strip())


class ServerTestCase(unittest.TestCase):
    address: str

    @classmethod
    def setUpClass(cls) -> None:
        command: list[str | bytes] = ["debug/http/test_server", SPECIAL_TEXT]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        cls.addClassCleanup(server.communicate, timeout=TIMEOUT_SECONDS)
        assert server.stdout is not None
        cls.address = server.stdout.readline().decode().strip()

    def fetch(self, target: str) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        self.addCleanup(connection.close)
        connection.request("GET", target)
        response = connection.getresponse()
        return response.status, response.read()

    def fetch_text(self, target: str) -> str:
        status, body = self.fetch(target)
        self.assertEqual(status, 200, body)
        return body.decode()

    def fetch_until(self, target: str, substring: str) -> str:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while substring not in (text := self.fetch_text(target)):
            self.assertLess(time.monotonic(), deadline, text)
        return text


class EndpointsTest(ServerTestCase):
    def test_status_page_shows_labels_as_text(self) -> None:
        html = self.fetch_until("/debug/status", "waits in: UpdateIndex")
        page = Page(html)
        self.assertLessEqual({"svg", "rect", "table", "details"}, page.tags)
        self.assertNotIn("script", page.tags)
        self.assertIn(ESCAPED_TEXT, page.texts)
        self.assertIn(f"request={ESCAPED_TEXT}", page.texts)
        self.assertIn("Scheduling latency", page.texts)
        self.assertRegex(html, r">7<td class=state>chan receive<td><details><summary>WaitForReply")

    def test_metrics_escape_labels(self) -> None:
        unambiguous_text = ESCAPED_TEXT.replace("&\\", "&\\\\")
        value = unambiguous_text.replace("\\", "\\\\").replace('"', '\\"')
        sample = f'\nweft_label_cpu_seconds_total{{key="request",value="{value}"}} '
        self.assertIn("\nweft_procs 2\n", self.fetch_until("/metrics", sample))

    def test_serves_each_link_of_the_index(self) -> None:
        links = Page(self.fetch_text("/debug/pprof/")).links
        links.remove("../status")
        self.assertEqual(len(links), 9)
        for link in links:
            status, body = self.fetch("/debug/pprof/" + re.sub(r"seconds=\d+", "seconds=0.05", link))
            if status == 501:
                self.assertIn(b"does not work under a sanitizer", body)
                continue
            self.assertEqual(status, 200, link)
            self.assertGreater(len(body), 100, link)

    def test_serves_the_command_line_and_symbols(self) -> None:
        self.assertEqual(self.fetch("/debug/pprof/cmdline")[1].split(b"\0")[1:], [SPECIAL_TEXT])
        self.assertEqual(self.fetch_text("/debug/pprof/symbol?0x0+0x1+x"), "num_symbols: 1\n")

    def test_rejects_bad_durations(self) -> None:
        for path in "profile", "trace":
            for seconds in "0", "-1", "1e9", "nan", "inf", "", "soon":
                status, body = self.fetch(f"/debug/pprof/{path}?seconds={seconds}")
                self.assertEqual(status, 400)
                self.assertIn(f'seconds is "{seconds}"; it must be a number from', body.decode())

    def test_rejects_an_unknown_profile(self) -> None:
        self.assertEqual(self.fetch("/debug/pprof/heap")[0], 404)

    def test_rejects_a_second_profile_until_the_first_client_disconnects(self) -> None:
        long_target, short_target = (f"/debug/pprof/mutex?seconds={n}" for n in (3600, 0.001))
        connections = [http.client.HTTPConnection(self.address) for _ in range(2)]
        for connection in connections:
            connection.request("GET", long_target)
        sockets = [connection.sock for connection in connections]
        (rejected,), _, _ = select.select(sockets, [], [], TIMEOUT_SECONDS)
        response = connections[sockets.index(rejected)].getresponse()
        self.assertEqual(response.status, 409)
        self.assertIn(b"a mutex profile is already being recorded", response.read())
        for connection in connections:
            connection.close()
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.fetch(short_target)[0] != 200:
            self.assertLess(time.monotonic(), deadline)


class PprofTest(ServerTestCase):
    def get_top_function(self, path: str, *options: str) -> str:
        pprof = [os.environ["WEFT_PPROF"]] if "WEFT_PPROF" in os.environ else ["go", "tool", "pprof"]
        with tempfile.TemporaryDirectory() as directory:
            output = subprocess.check_output(
                [*pprof, "-top", *options, f"http://{self.address}/debug/pprof/{path}"],
                env=os.environ | {"PPROF_TMPDIR": directory},
                text=True,
                timeout=TIMEOUT_SECONDS,
            )
        return output.partition("cum%\n")[2].splitlines()[0].split(maxsplit=5)[5]

    def test_opens_each_url(self) -> None:
        self.assertEqual(self.get_top_function("profile?seconds=1", "-show=^Compute"), "ComputeFor()")
        self.assertEqual(self.get_top_function("mutex?seconds=1"), "UpdateIndex()")
        labeled = "-tagfocus=request=search"
        self.assertEqual(self.get_top_function("block?seconds=1", labeled), "UpdateIndex()")
        for path in "wallclock?seconds=1", "goroutine", "goroutineleak":
            self.assertEqual(self.get_top_function(path), "WaitForReply()")


if __name__ == "__main__":
    unittest.main(defaultTest="EndpointsTest")
