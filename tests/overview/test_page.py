"""The server and the page, in Chromium, on scenes that a sandbox is too small or too tame for."""

import asyncio
import http.client
import re
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from servers import HYBRID_MESH

from benchmarks._objects import GPU, gpus
from kubexpu.errors import KubexpuError
from kubexpu.model.cluster import Fault
from kubexpu.overview.facts import Silence
from kubexpu.overview.server import listen, serving
from kubexpu.overview.sheet import cut_sheet
from kubexpu.overview.view import Lack
from overview.pages import required_browser, visiting
from overview.scenes import two_teams

MARKUP = "<b id=injected>{0} $& &amp;</b>"


@pytest.fixture(scope="module")
def browser():
    with required_browser() as browser:
        yield browser


@contextmanager
def served(scene):
    async def sheet(wish):
        return cut_sheet(scene.view(wish.namespace or None), wish, ("blue", "red"), True)

    async def serve():
        async with serving(sheet, listener):
            await asyncio.to_thread(ended.wait)

    ended = threading.Event()
    with listen(0) as listener:
        url = "http://{}:{}/".format(*listener.getsockname())
        (thread := threading.Thread(target=asyncio.run, args=[serve()])).start()
        try:
            yield url
        finally:
            ended.set()
            thread.join()


def ask(url, path="/api/view", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.read()
        return response
    finally:
        connection.close()


def test_the_server_answers_only_reads_by_its_own_name():
    with served(two_teams()) as url:
        assert url.startswith("http://127.0.0.1:")
        for host in ("localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:9"):
            assert ask(url, Host=host).status == 200
        for host in (
            "site.example",
            "localhost.example",
            "127.0.0.1.example:80",
            "",
            "a@localhost",
        ):
            assert [ask(url, path, Host=host).status for path in ("/", "/api/view")] == [403, 403]
        assert ask(url, **{"Sec-Fetch-Site": "cross-site"}).status == 403
        assert {ask(url, method=each).status for each in ("POST", "PUT", "DELETE")} == {405}
        assert ask(url, "/../server.py").status == 404
        assert ask(url, "/api/view?page=last").status == 400
        for path in ("/", "/missing"):
            policy = ask(url, path).getheader("Content-Security-Policy")
            assert policy.startswith("default-src 'none'")
            assert "unsafe" not in policy
        with pytest.raises(KubexpuError, match="choose another with --port"):
            listen(urlsplit(url).port)


def test_whatever_others_wrote_stays_text(browser):
    scene = two_teams()
    marked = gpus("n1", 1)
    marked = replace(marked, chips=(replace(marked.chips[0], model=MARKUP),))
    scene.node("n1", marked, faults={"GPU-n1-0": Fault(code=MARKUP, meaning=MARKUP)})
    scene.pod("red/odd", {GPU: 9}, said=MARKUP)
    scene.readings["n1"] = Silence(Lack.UNREACHABLE, MARKUP)
    with served(scene) as url, visiting(browser, url) as page:
        page.get_by_role("button", name="n1 Chip 0").click()
        for part in ("#notices", "#faults", "#waiting", "[data-key=n1] .models", "#detail"):
            expect(page.locator(part)).to_contain_text(MARKUP)
        assert page.locator("#injected").count() == 0


def test_slices_are_as_wide_as_their_bookings_and_links_are_drawn(browser):
    scene = two_teams()
    scene.node("v100", replace(gpus("v100"), topology=HYBRID_MESH))
    with served(scene) as url, visiting(browser, url) as page:
        memory = page.locator(".chip").first.locator(".bar").last
        parts = [each.bounding_box()["width"] for each in memory.locator("i").all()]
        shares = [width / memory.bounding_box()["width"] for width in parts]
        assert shares == pytest.approx([1 / 8, 1 / 4], abs=0.01)
        assert page.locator("[data-key=v100] .mesh line").count() == 16
        expect(page.locator("#idle pre")).to_contain_text("nvidia.com/gpumem: 3072")


def test_it_works_by_keyboard_and_a_refresh_keeps_the_place(browser):
    scene = two_teams()
    with served(scene) as url, visiting(browser, url) as page:
        focus, press = page.locator(":focus"), page.keyboard.press
        for key in ("/", *["Tab"] * 6, "ArrowRight", "Enter"):
            press(key)
        expect(page.get_by_role("dialog")).to_contain_text("blue/whole")
        press("Escape")
        scene.node("a-new-node")
        expect(page.locator(".node")).to_have_count(2)
        expect(focus).to_have_attribute("aria-label", re.compile("^n0 Chip 1: whole"))
        press("/")
        page.keyboard.type("red/sh")
        expect(page.locator(".node h3")).to_have_text(["n0"])
        press("Tab")
        press("ArrowDown")
        expect(page.locator("#namespaces li")).to_have_count(1)
        assert page.url.endswith("?namespace=blue&find=red%2Fsh")


def test_language_and_theme_follow_the_browser_until_they_are_chosen(browser):
    def look():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return page.locator("#idle h2").inner_text(), int(re.findall(r"\d+", colour)[0]) < 128

    settings = {"locale": "zh-CN", "color_scheme": "dark"}
    with served(two_teams()) as url, visiting(browser, url, **settings) as page:
        assert look() == ("已分配但闲置", True)
        page.get_by_role("button", name="English").click()
        page.get_by_role("button", name="Light").click()
        page.reload()
        page.wait_for_selector("#idle")
        assert look() == ("Booked but idle", False)

        phrases = page.evaluate("import('./words.js').then((words) => words.PHRASES)")
        assert {f"gap.{kind}" for kind in Lack} <= phrases.keys()
        for english, chinese in phrases.values():
            assert set(re.findall(r"\{\d", english)) == set(re.findall(r"\{\d", chinese))


def test_a_large_cluster_is_a_map_and_pages_and_a_lost_server_is_told(browser):
    scene = two_teams()
    for number in range(1, 100):
        scene.node(f"n{number}")
    scene.node("n50", faults={"GPU-n50-0": Fault(code="lost", meaning="gone")})
    server = served(scene)
    with visiting(browser, server.__enter__(), viewport={"width": 380, "height": 800}) as page:
        try:
            assert (page.locator("#map button").count(), page.locator(".node").count()) == (100, 12)
            page.locator("#map .fault").click()
            expect(page.locator("[data-key=n50] .chip.bad")).to_contain_text("lost")
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
        finally:
            server.__exit__(None, None, None)
        expect(page.locator("#notices")).to_contain_text("does not answer")
        assert page.locator(".node").count() == 12
