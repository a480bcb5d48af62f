import threading

import pytest
from huggingface_hub import hf_hub_download

from gateway.discovery import vectors
from tests.support.upstream import Answer
from tests.support.waiting import until

TOPICS = [("forecast", "umbrella"), ("parcel", "天气"), ("库存",), ("Refunds",), ("Closes",)]


def embeddings(request):
    """A model that knows an umbrella has to do with a forecast, and misreads Chinese."""
    rows = [[float(any(word in text for word in topic)) for topic in TOPICS] for text in request.json["input"]]
    return Answer({"data": [{"index": index, "embedding": row} for index, row in enumerate(rows)][::-1]})


@pytest.fixture
def endpoint(shop, restart):
    restart(REACH_EMBEDDING_URL=shop.upstream.url, REACH_EMBEDDING_MODEL="topics")
    shop.upstream.script(embeddings)
    return shop.upstream


def until_ready(shop):
    until(lambda: shop.search("ready?")["semantic"], 120)


def embedded_tools(endpoint):
    return {text.partition(":")[0] for each in endpoint.received for text in each.json["input"] if ":" in text}


def test_words_answer_until_the_model_is_ready(shop, endpoint):
    ready = threading.Event()
    endpoint.script(lambda request: ready.wait(30) and embeddings(request))

    assert (shop.search("forecast")["semantic"], shop.found("forecast"), shop.found("umbrella")) == (
        False,
        ["weather"],
        [],
    )
    ready.set()
    until_ready(shop)
    assert shop.found("umbrella") == ["weather"]
    assert shop.found("umbrella", key=shop.add_agent("narrow", services=[], tools=["check_stock"])) == []


def test_a_revision_is_embedded_once_for_each_model(shop, endpoint, restart):
    until_ready(shop)
    endpoint.script(embeddings)
    restart()
    shop.publish("weather", description="Gives tomorrow's forecast.")
    until_ready(shop)
    assert embedded_tools(endpoint) == {"weather"}

    restart(REACH_EMBEDDING_MODEL="another")
    until_ready(shop)
    assert len(embedded_tools(endpoint)) == 5


def test_an_english_model_has_no_say_in_chinese(shop, endpoint, restart):
    until_ready(shop)
    assert shop.found("查询天气") == ["check_stock"]

    restart(REACH_EMBEDDING_MULTILINGUAL=True)
    until_ready(shop)
    assert shop.found("查询天气") == ["getOrderStatus", "check_stock"]


@pytest.mark.parametrize(
    "failure", [Answer({}, 500), Answer({"data": []}), Answer({"data": [{"embedding": [1, 2]}]}), Answer(b"<html>")]
)
def test_a_failing_model_is_left_alone_for_a_while(shop, endpoint, failure):
    until_ready(shop)
    endpoint.script(failure)

    assert (shop.search("forecast")["semantic"], shop.found("forecast")) == (False, ["weather"])
    assert len(endpoint.received) == 1


def test_a_local_model_finds_by_meaning_and_is_restarted_if_it_dies(shop, restart, monkeypatch):
    try:
        hf_hub_download(name := "Xenova/all-MiniLM-L6-v2", "tokenizer.json")
    except OSError:
        pytest.skip("The embedding model cannot be downloaded")
    monkeypatch.setattr(vectors, "PAUSE_SECONDS", 0)
    restart(REACH_EMBEDDING_MODEL=name)
    until_ready(shop)
    encoder = vectors.embedder()._encoder

    encoder._running[0].kill()

    assert shop.found("will it rain tomorrow?") == []
    until_ready(shop)
    assert shop.found("will it rain tomorrow?")[0] == "weather"
    process, connection = encoder._running
    connection.close()
    assert process.wait(30) == 0


def test_a_folder_without_a_model_is_reported_and_words_go_on(shop, restart, tmp_path, caplog):
    restart(REACH_EMBEDDING_MODEL=str(tmp_path))
    assert shop.found("forecast") == ["weather"]
    until(lambda: "The embedding model failed" in caplog.text)
    assert shop.search("forecast")["semantic"] is False
