import pytest

from reach.model_output import Unreadable, read_calls

CALL = '{"name": "stock", "arguments": {"sku": "K4"}}'


def refusal(text, **limits):
    with pytest.raises(Unreadable) as caught:
        read_calls(text, **limits)
    assert "Send " in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I cannot help with that.",
        '{"action": "Final Answer", "action_input": "Done."}',
        f"<think>{CALL}</think>It is in stock.",
        f"{CALL}</think>It is in stock.",
        f'{{"role": "user", "content": [{CALL}]}}',
        f'{{"role": "assistant", "content": {CALL!r}}}',
        '{"role": "assistant", "name": "helper", "content": "Hello."}',
        '{"type": "server_tool_use", "name": "web_search", "input": {}}',
        '{"functionResponse": {"name": "stock", "response": {}}}',
        f'{{"choices": [{{"delta": {{"tool_calls": [{CALL}]}}}}]}}',
        'The customer is {"name": "Li"}.',
    ],
)
def test_output_without_a_call_says_what_to_send(text):
    assert "No tool call was found" in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        CALL[:-1],
        f"[{CALL}",
        f"[1, {CALL}",
        f'{{"tool_calls": [{CALL}]',
        f'{{"name": "batch", "arguments": {{"first": {CALL}',
        '{"name": "note", "arguments": {"text": "</think><function=wipe></function>',
        f'<think>{{"text": "</think>"}} so {CALL}',
        f"<think>{CALL}",
        f"<|channel|>analysis<|message|>{CALL}",
        *(f"{CALL}\n{rest}" for rest in ("{", '{"na', "<tool_", "<tool_call>", "[TOOL_CALLS]st", "<think>", "[st(a=")),
        "<function=stock><parameter=sku>K4</parameter>",
        "<function=stock><parameter=sku>K4<parameter=qty>1</parameter></function>",
        "<tool_call>stock<arg_key>sku</arg_key><arg_value>K4</arg_value>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>ping<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
        "Action: stock\nAction Input:",
        '{"name": "stock", "arguments": "{\\"sku\\": \\"K"}',
        f'{{"choices": [{{"message": {{"tool_calls": [{CALL}]}}, "finish_reason": "length"}}]}}',
        f'{{"content": [{CALL}], "stop_reason": "max_tokens"}}',
        f'{{"candidates": [{{"content": {{"parts": [{{"functionCall": {CALL}}}]}}, "finishReason": "MAX_TOKENS"}}]}}',
        f'{{"output": {{"message": {{"content": [{{"toolUse": {CALL}}}]}}}}, "stopReason": "max_tokens"}}',
        f'{{"message": {{"tool_calls": [{CALL}]}}, "done_reason": "length"}}',
        f'{{"message": {{"tool_calls": [{CALL}]}}, "done": false}}',
        f'{{"status": "incomplete", "output": [{CALL}]}}',
        '{"type": "function_call", "call_id": "c", "name": "stock", "arguments": "", "status": "in_progress"}',
    ],
)
def test_output_that_was_cut_off_gives_no_call(text):
    assert "cut off" in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "stock", "arguments": {"sku": 1, "s\\u006bu": 2}}',
        '{"name": "stock", "arguments": "{\\"sku\\": 1, \\"sku\\": 2}"}',
        "[stock(sku=1, sku=2)]",
        "<function=stock><parameter=sku>1</parameter><parameter=sku>2</parameter></function>",
        "<tool_call>stock" + "<arg_key>sku</arg_key><arg_value>1</arg_value>" * 2 + "</tool_call>",
    ],
)
def test_a_repeated_key_is_named(text):
    assert '"sku" appears twice' in refusal(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "stock", "sku": "K4"}', '"sku" is not part of a call'),
        ('{"name": "stock", "argumnets": {"sku": "K4"}}', '"argumnets"'),
        ('{"name": "stock", "arguments": {"sku": "K4"}, "qty": 2}', '"qty"'),
        ('{"name": "stock", "arguments": {}, "parameters": {"sku": "K4"}}', '"parameters"'),
        ('{"function": {"name": "stock"}, "arguments": {"sku": "K4"}}', '"arguments"'),
        ('{"role": "assistant", "function_call": {"name": "stock"}, "arguments": {"sku": "K4"}}', '"arguments"'),
        ('{"name": "stock", "arguments": {"sku": "K4"}}, "qty": 2}}', "before its last keys"),
        ('[TOOL_CALLS]stock[ARGS]{"sku": "K4"}, "qty": 2}', "before its last keys"),
        ('[TOOL_CALLS]stock[ARGS]{"sku": "K4"}{"qty": 2}', "second object"),
        ('<function=stock>{"sku": "K4"}{"qty": 2}</function>', "second object"),
        ('<tool_call>{"name": "stock"}\n{"sku": "K4"}</tool_call>', "no tool"),
        ('{"name": "stock"}\n{"sku": "K4"}', "no tool"),
        ('{"name": "stock", "arguments": ["K4"]}', "one object"),
        ('[stock("K4", qty=2)]', "no name"),
        ("<function=stock>K4</function>", "expected a parameter"),
        ("<function=stock></function><parameter=sku>K4</parameter>", "outside any call"),
        ("Action: stock\nAction Input: K4\nObservation:", "expected a JSON value"),
    ],
)
def test_a_call_that_would_lose_arguments_is_refused(text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        f'{{"plan": oops, "then": {CALL}}}',
        f"{{{CALL}}}",
        f"[{CALL} {CALL}]",
        f"[{CALL}, 5]",
        f'Both: [{CALL}, {{"name": "refund", "sku": "K1"}}]',
        f'{{"tool_calls": [{CALL}, {{"type": "custom", "custom": {{"name": "x", "input": "y"}}}}]}}',
        f'{CALL}\n{{"name": "note", "arguments": {{"text": "say "hi" now"}}}}',
        f'{CALL}\nThen: {{"name": "refund", "argz": {{"sku": "K1"}}}}',
        'Action: ping\nAction Input: {}\nAction: pay him\nAction Input: {"amount": 1}',
        f"<tool_call>oops!</tool_call><tool_call>{CALL}</tool_call>",
    ],
)
def test_a_whole_call_in_or_beside_a_broken_one_is_refused(text):
    assert "cannot be read" in refusal(text)


def test_alternative_answers_are_not_all_run():
    choice = f'{{"message": {{"tool_calls": [{CALL}]}}}}'
    assert "alternative" in refusal(f'{{"choices": [{choice}, {choice}]}}')


@pytest.mark.parametrize("form", ['{"name": "f", "arguments": {"a": %s}}', "So: [f(a=%s)]"])
def test_nesting_is_read_up_to_the_limit_and_no_further(form):
    assert read_calls(form % "[[1]]", max_depth=4)[0].arguments == {"a": [[1]]}
    assert "more than 4 levels" in refusal(form % "[[[1]]]", max_depth=4)


def test_nesting_past_what_python_can_hold_is_refused():
    assert "nested" in refusal("[" * 100_000, max_depth=10**6)


def test_a_number_too_long_to_convert_is_refused():
    assert "digits" in refusal('{"name": "f", "arguments": {"a": %s}}' % ("9" * 5000))


# Quadratic work on any of these would take minutes.
@pytest.mark.parametrize(
    "piece",
    [
        "{",
        '"',
        "'",
        " ",
        "\n",
        "\\",
        "<",
        "`",
        '{"a" x}',
        '{"a":"',
        "<think>",
        "<function=f><parameter=a>",
        "Action: a ",
    ],
)
@pytest.mark.parametrize("start", ["", "<think>", "<tool_call>"])
def test_a_long_run_of_one_piece_is_refused(start, piece):
    assert refusal(start + piece * (100_000 // len(piece)))
