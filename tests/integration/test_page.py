"""GET /, in a real Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from tests.harness.fake_app import http_reply
from tests.harness.waiting import wait_until

MARKUP = "<img src=x onerror=\"document.title='run'\"></script>"


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-dev-shm-usage", "disable-background-networking"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options=options, service=Service(shutil.which("chromedriver"))) as driver:
        yield driver


def wait_for_text(browser, element, words):
    def text():
        return browser.find_element(By.ID, element).text

    wait_until(lambda: words in text(), lambda: f"{words!r} in {text()!r}", interval=0.2)


def each(browser, selector, expression):
    return browser.execute_script(
        f"return [...document.querySelectorAll('{selector}')].map(e => {expression})"
    )


def test_the_page_follows_a_hang_and_a_restart_and_admits_when_it_is_out_of_date(browser, app, sidecar):
    browser.get(f"http://127.0.0.1:{sidecar.port}/")
    wait_for_text(browser, "state", "healthy")
    app.freeze()
    # Hung or stuck: the browser's own connections may pass for signs of life.
    wait_for_text(browser, "state", "dead (")
    wait_until(lambda: "dead" in each(browser, "#band rect", "e.dataset.state"), "the band to show the death")
    app.stop()
    app.start()
    wait_for_text(browser, "state", "healthy")
    wait_for_text(browser, "death", sidecar.status()["last_death"]["message"])
    wait_for_text(browser, "history", "dead")
    assert browser.get_log("browser") == []
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert set(fetched) == {f"http://127.0.0.1:{sidecar.port}/status"}
    sidecar.stop()
    wait_for_text(browser, "error", "out of date")


def test_ten_minutes_are_plotted_to_scale_and_text_stays_text(browser, app, sidecar):
    page, status = sidecar.get("/").text, sidecar.status()
    sidecar.stop()
    lags = [0.01] * 60 + [None] * 20 + [10] * 40
    points = [{"lag_seconds": lag, "state": "busy" if lag == 10 else "healthy"} for lag in lags]
    status["timeline"]["points"] = points
    status["message"] = status["app_url"] = status["evidence"]["last_answer"] = MARKUP
    status["history"][0]["message"] = status["summary"]["detail"] = MARKUP
    status["request_wait_seconds"] = None
    app.answer(http_reply(body=page.encode().decode("latin-1"), headers={"Content-Type": "text/html"}))
    app.answer(http_reply(body=json.dumps(status)), path="/proxy/status")

    browser.get(app.url_of("/proxy/"))
    for element in ["detail", "message", "evidence", "history", "about"]:
        wait_for_text(browser, element, MARKUP)
    wait_for_text(browser, "load", "Request wait: unknown")
    assert each(browser, "img", "1") == [] and browser.title != "run"

    assert each(browser, "#band rect", "e.dataset.state") == [point["state"] for point in points]
    grid = each(browser, "#axes line", "[e.x1.baseVal.value, e.x2.baseVal.value, e.y1.baseVal.value]")
    (left, right, ten_ms), (_, _, ten_seconds) = grid[1], grid[4]
    [line] = each(browser, "#lag", "(({x, y, width, height}) => [x, x + width, y + height, y])(e.getBBox())")
    assert line == pytest.approx([left, right, ten_ms, ten_seconds], abs=4)
    assert browser.find_element(By.ID, "lag").get_attribute("d").count("M") == 2  # Broken at the gap.
