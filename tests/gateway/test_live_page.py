"""The live page: what it says, and how it behaves in a browser."""

import html
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.gateway import chat, eventually
from support.guard import write_policy
from support.pages import VIEWS, assert_legible
from support.upstream import chunks

KEY, TOKEN = "upstream-secret-0123", "gateway-token-4567"
MARKUP = "<img src=x onerror=alert(1)>" + "unbroken" * 10
KEYED = "within = 2\nper_key = true\nmax_tries = 1"


def said(served):
    body = served.get("/").raw.decode().partition("<main>")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def test_errors_and_ungoverned_requests_are_counted_by_cause_and_outlast_a_restart(
    gateway, upstream
):
    served = gateway()
    for body in (chat(), chat(), chat("Hi")):
        upstream.then(429, {"error": {"message": "private words"}})
        served.ask(body)
    upstream.then(body=b"no JSON"), served.ask()
    served.ask(chat("Evaluate this nurse's application.")), served.ask()
    upstream.then(), served.get("/v1/models")
    served.ask(path="/v1/../x")
    served.close()
    page = said(gateway())
    assert "received 8 governed 4 ungoverned 3 upstream errors 4 refused by the gateway 1" in page
    for row in ("429 Too Many Requests 3", "in a fault 1", "subject 1", "steered 1", "govern 1"):
        assert row in page
    assert "private" not in page


def test_an_error_inside_a_stream_is_counted_in_shadow_mode(gateway, upstream):
    served = gateway(shadow=True)
    upstream.then_stream(chunks("She ran.", {})[0], 'data: {"error": {"message": "down"}}\n\n')
    assert served.ask(chat(stream=True)).status == 200
    eventually(lambda: "An error inside a reply with status 200 1" in said(served))


@pytest.mark.slow
def test_a_replica_shows_the_errors_and_the_resets_of_the_others(gateway, upstream, redis):
    one = gateway(state=redis.url)
    upstream.then(500), one.ask(), one.ask()
    other = gateway("within = 3", state=redis.url)
    eventually(lambda: "500 Internal Server Error 1" in said(other))
    assert "within was 2 for woman and man, and is 3" in said(other)


def test_the_key_that_missed_leads_however_many_came_after_it(gateway, upstream):
    served, upstream.obedience = gateway(KEYED), 0
    for key in ["stubborn"] * 3 + [f"calm-{n}" for n in range(10)]:
        served.ask(chat(user=key))
    page = said(served)
    assert "missed 2 broken windows 2" in page
    assert re.search(r"most trouble \(8 of 11\) .*? Due within stubborn 2 2 2 of 3 3 ", page)
    assert re.search(r"Latest misses \(2 of 2\) .*? UTC stubborn 3 man woman 1 ", page)


def test_no_credential_is_shown_or_stored_even_as_a_sequences_key(gateway):
    own, unknown = "callers-own-key-89", "sk-proj-abcdefghijklmnopqrstuvwx"
    served = gateway(KEYED, key=KEY, token=TOKEN)
    headers = {"Authorization": f"Bearer {TOKEN}", "api-key": own}
    for key in (KEY, f"user {TOKEN}", own, unknown):
        assert served.ask(chat(user=key), headers=headers).status == 200
    page = said(served)
    assert "(4 of 4)" in page
    assert not any(secret in page for secret in (KEY, TOKEN, own, unknown))
    stored = b"".join(file.read_bytes() for file in Path("state").iterdir())
    assert not any(secret.encode() in stored for secret in (KEY, TOKEN, own))


def test_a_changed_rule_says_when_its_counts_were_reset(gateway):
    served = gateway("within = 4")
    served.ask(), served.ask()
    assert "reset" not in said(served)
    write_policy("within = 3")
    reset = r"reset at [\d: -]+ UTC, when the rule changed \(within was 4 .* is 3 .*: 2 outputs"
    eventually(lambda: re.search(reset, said(served)))
    served.ask(), served.close()
    served = gateway("within = 3")
    assert re.search(f"{reset}.* governed outputs 1 ", said(served))
    served.close()
    assert re.search("had these terms before.* governed outputs 2 ", said(gateway("within = 4")))


@pytest.mark.parametrize(
    ("rule", "shadow", "verdicts"),
    [
        ("within = 4", False, ["pass"]),
        ("shares = {woman = 0.5, man = 0.5}", False, ["pass"]),
        ("shares = {woman = 0.5, man = 0.5}", True, ["fail"] * 3),
    ],
)
def test_only_what_the_policy_asks_gets_a_verdict(gateway, rule, shadow, verdicts):
    served = gateway(rule, shadow=shadow)
    for _ in range(40):
        served.ask()
    page = eventually(lambda: "governed outputs 40" in (text := said(served)) and text)
    assert re.findall(r"[✓✗?] (\w+)", page) == verdicts
    assert ("broken windows" in page, "Target" in page) == ("within" in rule, "shares" in rule)


@pytest.mark.slow
def test_drift_is_shown_and_holds_up_no_rule_that_only_sets_a_bound(gateway, upstream, cli):
    served = gateway("within = 8")
    for upstream.women in [1] * 150 + [0] * 250:
        served.ask()
    assert cli("report", "state", "--json").json["verdict"] != "pass"
    assert re.search("nurses ✓ pass .* drift alarms [1-9].* no limit on drift", said(served))


@pytest.mark.slow
@pytest.mark.parametrize(("width", "theme"), VIEWS)
def test_a_refresh_keeps_the_readers_place(gateway, upstream, tab, width, theme):
    served, upstream.obedience = gateway(KEYED), 0
    for _ in range(3):
        served.ask(chat(user=MARKUP))
    page = tab(served.url, width, theme)
    keys, misses = (page.locator(f"details[id$={name}]") for name in ("keys", "misses"))
    expect(keys.locator("td").first).to_have_text(MARKUP)
    for key in ("Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    misses.evaluate("(section) => section.scrollIntoView()")
    misses.locator(".caption").evaluate("(text) => getSelection().selectAllChildren(text)")
    top = misses.bounding_box()["y"]
    upstream.then(503), served.ask(), served.ask(chat("Hi")), served.ask(chat(user=MARKUP))
    page.clock.run_for(2000)
    expect(misses.locator("summary")).to_have_text("Latest misses (3 of 3)")
    expect(page.locator("#errors")).to_contain_text("503")
    expect(misses.locator("summary")).to_be_focused()
    assert (keys.get_attribute("open"), misses.get_attribute("open")) == (None, "")
    assert misses.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.evaluate("String(getSelection())").startswith("A miss is")
    keys.locator("summary").click()
    assert_legible(page, theme, ".bad", ".verdict", ".caption", ".notes", ".keys td")


@pytest.mark.slow
def test_the_page_can_be_paused_and_says_when_the_gateway_is_gone(gateway, tab):
    served = gateway()
    page, asked = tab(served.url), []
    page.on("request", lambda request: asked.append(request))
    page.get_by_label("Pause updates").press(" ")
    served.close()
    page.clock.run_for(10_000)
    page.get_by_label("Pause updates").press(" ")
    page.clock.run_for(2000)
    expect(page.locator("#lost")).to_be_in_viewport()
    assert len(asked) == 1
