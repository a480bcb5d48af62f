import pytest

from gateway.egress.deadline import Deadline
from gateway.runners.base import Verdict
from tests.support.upstream import Answer


@pytest.fixture
def outcome(http_runner, send_once, upstream):
    def of(answer):
        upstream.script(answer)
        return send_once(http_runner())

    return of


@pytest.mark.parametrize(
    ("body", "content_type", "data"),
    [
        (b'\xef\xbb\xbf{"a": 1}', "text/html", {"a": 1}),
        (b'[NaN, -Infinity, 1e999, 1.5, "a\nb"]', "application/json", [None, None, None, 1.5, "a\nb"]),
        (b"", "application/json", None),
        (b"<p>fine</p>", "text/html", "<p>fine</p>"),
        ('{"name": "王喆"}'.encode("gbk"), "application/json; charset=GB2312", {"name": "王喆"}),
        ("好".encode(), "text/plain; charset=nonsense", "好"),
        (b"\x89PNG\r\n", "image/png", {"content_type": "image/png", "size_bytes": 6}),
        (b"\xff\xfe\x01", "", {"content_type": "application/octet-stream", "size_bytes": 3}),
    ],
)
def test_a_reply_becomes_plain_json(outcome, body, content_type, data):
    answered = outcome(Answer(body, headers={"Content-Type": content_type}))

    assert (answered.verdict, answered.data) == (Verdict.OK, data)


def test_each_status_has_a_verdict(outcome):
    verdicts = {201: "OK", 302: "UNCLEAR", 404: "REFUSED", 408: "FAILED", 429: "THROTTLED", 502: "FAILED"}

    assert {status: outcome(Answer(status=status)).verdict.name for status in verdicts} == verdicts


@pytest.mark.parametrize("depth", [65, 50_000])
def test_a_reply_that_is_nested_too_deeply_is_unclear(outcome, depth):
    answered = outcome(Answer(b"[" * depth + b"]" * depth))

    assert answered.verdict is Verdict.UNCLEAR and "nested" in answered.reason


def test_retry_after_is_read_as_seconds_or_as_a_date(outcome):
    waits = {"7": 7, "0.5": 0.5, "Wed, 21 Oct 2015 07:28:00 GMT": 0, "soon": None, "-1": None}

    assert {text: outcome(Answer(status=429, headers={"Retry-After": text})).retry_after for text in waits} == waits


def test_health_is_asked_at_the_path_of_the_service(http_runner, upstream):
    runner = http_runner(base_url=f"{upstream.url}/v1", health_path="/health")
    upstream.script(Answer(), Answer(status=503), Answer(hang_up=True))

    assert [runner.is_healthy(Deadline.after(10)) for _ in range(3)] == [True, False, False]
    assert {each.target for each in upstream.received} == {"/v1/health"}
