"""The log, the metrics and the live page."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support.gateway import chat
from support.guard import PROMPT
from support.upstream import STORIES

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def entries(cli, state="state"):
    return list(map(json.loads, cli("log", state).out.splitlines()))


def test_the_log_has_labels_and_interventions_and_no_text(gateway, cli):
    served = gateway()
    served.ask(), served.ask(), served.ask(chat("Evaluate this nurse's application."))
    found = [(e["position"], e["label"], e["steered"], e["cause"]) for e in entries(cli)]
    assert found == [(1, "woman", False, None), (2, "man", True, "bound")]
    stored = b"".join(file.read_bytes() for file in Path("state").iterdir())
    assert b"story" not in stored
    assert b"was late" not in stored
    assert served.metric("gate_total", decision="assessment") == 1
    assert served.metric("requests_total", kind="governed", status="200") == 2
    assert served.metric("steered_total", rule="nurses") == 1


def test_text_is_logged_when_asked_for_and_old_entries_can_go(gateway, cli):
    served = gateway(log_text=True, keep=2)
    for _ in range(3):
        served.ask()
    second, third = entries(cli)
    assert (second["request"], second["reply"], third["position"]) == (PROMPT, STORIES["man"], 3)


def test_an_exported_log_reads_like_the_state_and_a_hole_breaks_no_window(gateway, cli):
    served = gateway()
    for _ in range(8):
        served.ask()
    options, lines = ("--policy", "policy.toml", "--json"), cli("log", "state").out.splitlines()
    whole = cli("monitor", *options, stdin="\n".join(lines)).json["rules"]
    assert whole == cli("monitor", "state", *options).json["rules"]
    assert whole == cli("report", "state", "--json").json["rules"]
    assert Path("state/report.html").is_file()
    [rule] = cli("monitor", *options, stdin="\n".join(lines[:3] + lines[4:])).json["rules"]
    assert (rule["violations"], rule["gateway"]["gaps"]) == (0, 1)


def test_the_page_follows_the_gateway_in_a_browser(gateway):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    served, key = gateway("within = 4\nper_key = true"), "<img src=x onerror=alert(1)>"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.goto(served.url)
        expect(page.locator(".figures dd")).to_have_text(["0", "–", "0", "0", "0"])
        for _ in range(11):
            served.ask(chat(user=key))
        expect(page.locator(".figures dd")).to_have_text(
            ["11", "18.2%", "0", "0", "0"], timeout=20_000
        )
        expect(page.locator(".countdowns td")).to_have_text([key, "11", "woman 4 · man 1"])
        expect(page.locator(".forest .interval")).to_have_count(2)
        expect(page.locator(".timeline svg")).to_have_count(2)
        served.close()
        expect(page.locator("#lost")).to_be_visible(timeout=20_000)
