import pytest

from reach_site.environment import Environment, require_extra
from reach_site.home import generated_keys, prepare_home


@pytest.mark.parametrize(
    ("text", "read", "expected"),
    [
        ("", lambda env: env.int("GIVEN", 5), 5),
        ("$ecret", lambda env: env.str("GIVEN", ""), "$ecret"),
        (" new, old ,\r\n", lambda env: env.list("GIVEN", default=[]), ["new", "old"]),
        ("JSON", lambda env: env.choice("GIVEN", ["text", "json"], "text"), "json"),
        ("smtp+ssl://a%40b:p%2Fw@mail", lambda env: env.smtp_settings("GIVEN")["EMAIL_HOST_PASSWORD"], "p/w"),
        ("smtp+ssl://mail", lambda env: env.smtp_settings("GIVEN")["EMAIL_PORT"], 465),
    ],
)
def test_values_are_read_as_people_write_them(monkeypatch, text, read, expected):
    monkeypatch.setenv("GIVEN", text)

    assert read(Environment()) == expected


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("hunter2", lambda env: env.int("GIVEN", 5)),
        ("{hunter2", lambda env: env.json_object("GIVEN")),
        ('["hunter2"]', lambda env: env.json_object("GIVEN")),
        ("hunter2", lambda env: env.choice("GIVEN", ["text"], "text")),
        ("proxy.example", lambda env: env.networks("GIVEN")),
        ("smtp://a:hunter2/x@mail", lambda env: env.smtp_settings("GIVEN")),
        ("mail.example", lambda env: env.smtp_settings("GIVEN")),
        ("hunter2", lambda env: require_extra("absent", "no_such.module", "GIVEN")),
    ],
)
def test_a_bad_value_names_its_variable_and_repeats_no_secret(monkeypatch, text, read):
    monkeypatch.setenv("GIVEN", text)

    with pytest.raises(ValueError, match=r"^GIVEN ") as refusal:
        read(Environment())
    assert "hunter2" not in str(refusal.value)


def test_a_key_file_saved_on_windows_holds_the_same_keys(tmp_path):
    (prepare_home(str(tmp_path)) / "keys/audit").write_text("new\r\nold\r\n", "utf-8-sig")

    assert generated_keys(tmp_path, "audit") == ["new", "old"]
