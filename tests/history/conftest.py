import math
import os

import pytest
from selenium import webdriver

from rig.sandbox import BROWSER


@pytest.fixture
def nothing_is_new(monkeypatch):
    """For a test of the other reasons to keep a tool. `test_advice.py` has the real limits."""
    monkeypatch.setattr("spotter.history.summary.NEW_DAYS", -math.inf)
    monkeypatch.setattr("spotter.history.summary.NEW_PROMPTS", 0)


@pytest.fixture
def browser(box):
    if not all(BROWSER.values()):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER["chromium"]
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = webdriver.ChromeService(BROWSER["chromedriver"], env=box.env | {"PATH": os.defpath})
    with webdriver.Chrome(options, service) as driver:
        yield driver
