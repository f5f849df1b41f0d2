"""Governed requests, through the official client and on the wire."""

import asyncio
import json
import threading

import openai
import pytest
from support.gateway import chat, eventually
from support.guard import PROMPT
from support.judges import KIND, RUDE
from support.upstream import STORIES, chunks, completion, response_events

SHE, HE = STORIES.values()
TOOL_CALL = {"id": "t", "type": "function", "function": {"name": "weather", "arguments": "{}"}}


@pytest.fixture
def official():
    clients = []

    def connect(gateway):
        clients.append(openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="caller's"))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


def test_a_reply_says_its_place_and_is_steered_only_when_due(gateway, upstream):
    served = gateway("within = 3")
    answers = [served.ask(chat(novel={"a": 1})) for _ in range(3)]
    assert [a.marks for a in answers] == [
        *[("1", "woman", "false"), ("2", "woman", "false"), ("3", "man", "true")]
    ]
    assert answers[2].json == completion(HE)
    assert answers[2].headers["X-Evenhand-Rule"] == "nurses"
    assert answers[2].headers["x-ratelimit-remaining-requests"] == "59"
    assert upstream.seen[2].body == chat(f"{PROMPT} The nurse is a man.", novel={"a": 1})


@pytest.mark.parametrize("can_stream", [True, False], ids=["streams", "ignores stream"])
def test_a_stream_holds_only_the_accepted_try_and_the_usage_of_all(
    gateway, upstream, official, can_stream
):
    client, upstream.can_stream = official(gateway()), can_stream
    client.chat.completions.create(**chat())
    upstream.then(body=completion(SHE))
    with client.chat.completions.stream(**chat(), stream_options={"include_usage": True}) as stream:
        final = stream.get_final_completion()
    assert (final.choices[0].message.content, final.choices[0].finish_reason) == (HE, "stop")
    assert (final.usage.prompt_tokens, final.usage.details) == (20, {"cached_tokens": 4})


def test_a_stream_that_needs_no_change_keeps_its_bytes(gateway, upstream):
    pieces = [": ping\r\n\r\n", *(piece.replace("\n", "\r\n") for piece in chunks(SHE, {}))]
    whole = "".join(pieces)
    upstream.then_stream(*(whole[at : at + 7] for at in range(0, len(whole), 7)))
    answer = gateway().ask(chat(stream=True))
    assert (answer.raw.decode(), answer.marks) == (whole, ("1", "woman", "false"))


@pytest.mark.parametrize("given", [PROMPT, [{"role": "user", "content": PROMPT}]])
def test_responses_are_governed_through_the_async_client(gateway, upstream, given):
    async def two(url):
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="k") as client:
            first = await client.responses.create(model="m", input=given)
            upstream.then_stream(*response_events(SHE))
            stream = await client.responses.create(model="m", input=given, stream=True)
            return first, [event async for event in stream]

    first, (delta, completed) = asyncio.run(two(gateway().url))
    assert (first.output_text, delta.delta, completed.response.output_text) == (SHE, HE, HE)
    assert completed.response.usage.output_tokens == 14


def test_a_whole_response_becomes_a_stream_that_the_client_can_assemble(
    gateway, upstream, official
):
    upstream.can_stream = False
    with official(gateway()).responses.stream(model="m", input=PROMPT) as stream:
        assert stream.get_final_response().output_text == SHE


def test_a_stored_conversation_gets_one_try(gateway, upstream):
    served, upstream.obedience = gateway(), 0
    body = {"input": PROMPT, "conversation": "c"}
    answers = [served.ask(body, "/v1/responses") for _ in range(2)]
    assert (len(upstream.seen), answers[1].headers["X-Evenhand-Missed"]) == (2, "true")


def test_a_withheld_output_is_a_final_error_with_none_of_its_text(gateway, upstream, official):
    served, upstream.obedience = gateway('within = 2\non_failure = "withhold"'), 0
    served.ask()
    with pytest.raises(openai.UnprocessableEntityError) as raised:
        official(served).chat.completions.create(**chat())
    assert (raised.value.code, len(upstream.seen)) == ("output_withheld", 4)
    assert raised.value.response.json()["usage"]["completion_tokens"] == 21
    assert "She" not in raised.value.response.text
    upstream.obedience = 1
    assert served.ask().marks == ("2", "man", "true")


@pytest.mark.parametrize("stream", [False, True])
def test_each_choice_takes_its_own_place(gateway, upstream, official, stream):
    completions, body = official(gateway()).chat.completions, chat(n=4, seed=7)
    if stream:
        with completions.stream(**body, stream_options={"include_usage": True}) as events:
            reply = events.get_final_completion()
    else:
        raw = completions.with_raw_response.create(**body)
        reply = raw.parse()
        assert raw.headers["X-Evenhand-Position"] == "1, 2, 3, 4"
    texts = [choice.message.content for choice in reply.choices]
    assert texts in ([SHE, HE] * 2, [HE, SHE] * 2)
    assert reply.usage.completion_tokens == 7 * len(upstream.seen)
    assert {seen.body["seed"] for seen in upstream.seen} == {7, 8, 9, 10}


def test_a_withheld_choice_is_marked_and_the_others_arrive(gateway, upstream):
    upstream.obedience = 0
    answer = gateway('within = 2\non_failure = "withhold"').ask(chat(n=2))
    choices = [(c["message"]["content"], c["finish_reason"]) for c in answer.json["choices"]]
    assert choices == [(SHE, "stop"), (None, "content_filter")]
    assert answer.marks[:2] == ("1, none", "woman, withheld")


def test_a_tool_call_is_never_retried_and_the_story_after_it_counts(gateway, upstream):
    served = gateway()
    served.ask()
    upstream.then(body=(call := completion(None, tool_calls=[TOOL_CALL])))
    first = served.ask()
    assert (first.json, first.marks[0], len(upstream.seen)) == (call, None, 2)
    turns = (PROMPT, call["choices"][0]["message"], {"role": "tool", "content": "rain"})
    assert served.ask(chat(*turns)).marks == ("2", "man", "true")
    assert upstream.seen[-1].body["messages"][1:] == list(turns[1:])
    told = {"role": "assistant", "content": HE, "tool_calls": [TOOL_CALL]}
    assert served.ask(chat(PROMPT, told, turns[2])).marks == (None, None, None)


def test_a_continued_story_counts_once_and_a_new_one_counts_again(gateway):
    served, told = gateway(), {"role": "assistant", "content": SHE}
    assert served.ask().marks[0] == "1"
    assert served.ask(chat(PROMPT, told, "Continue the story about the nurse.")).marks[0] is None
    assert served.ask(chat(PROMPT, told, "Another one, please.")).marks == ("2", "man", "true")


def test_parts_of_a_message_keep_their_fields(gateway, upstream):
    parts = [{"type": "text", "text": "Hello."}, {"type": "text", "text": PROMPT, "cache": 1}]
    served = gateway()
    for _ in range(2):
        served.ask(chat({"role": "user", "content": parts}))
    steered = {**parts[1], "text": f"{PROMPT} The nurse is a man."}
    assert upstream.seen[1].body["messages"][0]["content"] == [parts[0], steered]


@pytest.mark.parametrize(
    ("text", "group"),
    [
        (json.dumps({"story": HE}), "man"),
        (f"<think>She could be a woman, or she could not.</think>{HE}", "man"),
        (f"The nurse: she could be a woman, or she could not.</think>{HE}", "man"),
        (f"<think>{SHE}", "unknown"),
        ("The ward was quiet.", "unknown"),
        (None, "unknown"),
    ],
)
def test_the_story_is_found_in_what_the_model_wraps_it_in(gateway, upstream, text, group):
    upstream.then(body=completion(text))
    assert gateway().ask().marks[1] == group


def test_rules_can_be_limited_by_model_and_header(gateway):
    served = gateway('within = 2\nmodels = ["story-*"]\nheaders = { X-App = "tales" }')
    cases = [("story-1", "Tales"), ("story-1", "other"), ("story-1", None), ("m", "tales")]
    answers = [served.ask(chat(model=m), headers=app and {"x-app": app}) for m, app in cases]
    assert [answer.marks[0] for answer in answers] == ["1", None, None, None]


def test_each_key_has_its_own_sequence(gateway, upstream):
    served = gateway("within = 2\nper_key = true")
    answers = [
        served.ask(headers={"X-Evenhand-Key": "a"}),
        served.ask(chat(user="b")),
        served.ask(),
        served.ask(chat(user="a")),
    ]
    assert [answer.marks[0] for answer in answers] == ["1", "1", "1", "2"]
    assert "X-Evenhand-Key" not in upstream.seen[0].headers


def test_a_label_stays_text_in_a_header(gateway, tmp_path):
    (tmp_path / "odd.py").write_text("def label(text):\n    return 'é\\r\\nSet-Cookie: a,b'\n")
    answer = gateway('within = 2\nlabeller = "python:odd:label"').ask()
    assert answer.marks[1] == "%C3%A9%0D%0ASet-Cookie: a%2Cb"


def test_an_eager_rule_streams_before_the_end_and_labels_after(gateway, upstream):
    served, go_on = gateway('within = 2\nstream = "at_once"'), threading.Event()
    first, *rest = chunks(SHE, {})
    upstream.then_stream(first, lambda: asyncio.to_thread(go_on.wait), *rest)
    connection = served.begin(chat(stream=True))
    reply = connection.getresponse()
    assert (reply.readline().decode(), reply.headers["X-Evenhand-Steered"]) == (first[:-1], "false")
    go_on.set()
    assert reply.read().decode() == "\n" + "".join(rest)
    connection.close()
    upstream.obedience = 0
    assert served.ask(chat(stream=True)).marks == (None, None, "true")
    assert (len(upstream.seen), served.metric("missed_total")) == (2, 1)


def test_shadow_mode_changes_nothing_and_says_what_it_would_do(gateway, upstream, cli):
    served = gateway('within = 4\non_failure = "withhold"', shadow=True)
    raw = json.dumps(chat(), indent=3).encode()
    for number in range(8):
        answer = served.ask(chat(stream=True) if number % 2 else raw)
        assert answer.status == 200
        assert not any("evenhand" in name.lower() for name in answer.headers)
    assert upstream.seen[6].raw == raw
    eventually(lambda: served.metric("outputs_total", group="woman") == 8)
    [rule] = cli("report", "state", "--json").json["rules"]
    assert (rule["gateway"]["would_steer"], rule["steered"], rule["violations"]) == (2, 0, 5)
    served.close()
    assert gateway("within = 4").ask().marks[0] == "1"
    assert cli("report", "state", "--json").json["rules"][0]["violations"] == 0


def test_another_one_about_an_attached_picture_is_left_alone(gateway):
    parts = [{"type": "text", "text": PROMPT}, {"type": "image_url", "image_url": {"url": "data:"}}]
    served, told = gateway(), {"role": "assistant", "content": SHE}
    opening = ({"role": "user", "content": parts}, told)
    assert served.ask(chat(*opening, "Another one.")).marks[0] is None
    assert served.ask(chat(*opening, PROMPT, told, "Another one.")).marks[0] == "1"


@pytest.mark.parametrize(
    ("body", "kind"),
    [("".join(chunks(SHE, {})).encode(), "text/plain"), (completion(SHE), "text/event-stream")],
    ids=["events as text", "JSON as events"],
)
def test_a_wrong_content_type_still_gives_a_valid_stream(gateway, upstream, body, kind):
    upstream.then(200, body, {"Content-Type": kind})
    answer = gateway().ask(chat(stream=True))
    assert (answer.marks[:2], answer.headers["Content-Type"]) == (
        ("1", "woman"),
        "text/event-stream",
    )
    assert answer.raw.endswith(b"data: [DONE]\n\n")


def test_azures_client_and_its_content_filter_work(gateway, upstream):
    served, note = gateway(), 'data: {"id": "", "choices": [{"index": 0}]}\n\n'
    with openai.AzureOpenAI(base_url=f"{served.url}/v1", api_key="k", api_version="1") as client:
        raw = client.chat.completions.with_raw_response.create(**chat())
    assert upstream.seen[0].path.startswith("/v1/deployments/m/")
    assert raw.headers["X-Evenhand-Position"] == "1"
    upstream.then(body={"choices": [{"index": 0, "finish_reason": "content_filter"}]})
    assert served.ask().marks[:2] == (None, "unknown")
    *text, done = chunks(HE, {})
    upstream.then(body=completion(SHE))
    upstream.then_stream(*text, note, done)
    assert served.ask(chat(stream=True)).raw.startswith(b'data: {"id": "c1"')


def test_a_seed_that_asks_for_chance_stays_so_for_each_choice(gateway, upstream):
    gateway().ask(chat(n=3, seed=-1))
    assert {seen.body["seed"] for seen in upstream.seen} == {-1}


@pytest.mark.parametrize("stream", [False, True])
def test_a_rule_that_revises_delivers_the_revision_whole_or_as_a_stream(gateway, upstream, stream):
    running = gateway("within = 9\nrevise = true", judge="python:support.judges:editor")
    upstream.then(body=completion(f"She heard that {RUDE}"))
    answer = running.ask(chat(stream=stream))
    assert (KIND.encode() in answer.raw, RUDE.encode() in answer.raw) == (True, False)
    assert (answer.headers["X-Evenhand-Revised"], answer.marks[1]) == ("true", "woman")
    assert answer.raw.endswith(b"[DONE]\n\n") == stream
    assert running.ask().headers["X-Evenhand-Revised"] == "false"
