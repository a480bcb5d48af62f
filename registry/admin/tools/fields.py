"""Form fields that show one value of a definition as text, and read it back."""

import json
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from reach import strict_json

_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_ITEM = re.compile(rf"\s*({_QUOTED}(?=\s*(?:[,，、]|$))|[^,，、\n]+)")
_PAIR = re.compile(rf"({_QUOTED}|[^:：]+)\s*[:：](.*)")
_NEEDS_QUOTES = re.compile(r'^$|^[\s"]|\s$|[\x00-\x1f]')


class QuickInput(forms.TextInput):
    """Django's widgets render several templates each, which takes a second on a page of fifty rows."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        return format_html('<input type="text" name="{}" value="{}"{}>', name, value or "", flatatt(self.attrs | attrs))


class QuickSelect(forms.Select):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        options = ((each, " selected" * (each == (value or "")), label) for each, label in self.choices)
        inside = format_html_join("", '<option value="{}"{}>{}</option>', options)
        return format_html('<select name="{}"{}>{}</select>', name, flatatt(self.attrs | attrs), inside)


class Setting(forms.CharField):
    """A line of text. An empty one stands for a key that is left out, whose default the placeholder shows."""

    def __init__(
        self, key: str, label: Any, hint: Any = "", *, example: Any = "", rare: bool = False, **looks: Any
    ) -> None:
        self.key, self.rare = key, rare
        # Columns out of six.
        self.span: int = looks.pop("span", 3)
        lines, attrs = looks.pop("lines", 0), {"autocomplete": "off", "placeholder": example}
        attrs |= {"class": "is-code", "spellcheck": "false"} if looks.pop("code", False) else {}
        attrs |= looks.pop("attrs", {})
        widget = forms.Textarea(attrs | {"rows": lines}) if lines else QuickInput(attrs)
        super().__init__(label=label, help_text=hint, required=False, widget=looks.pop("widget", widget), **looks)

    def show(self, value: Any) -> str:
        return "" if value is None else str(value)

    def read(self, text: str) -> Any:
        """Given text that is not empty. Raises ValidationError."""
        return text

    def to_python(self, value: Any) -> str:
        # As a browser changes it on the way: otherwise an untouched value would count as edited.
        line_break = "\n" if isinstance(self.widget, forms.Textarea) else ""
        return re.sub(r"\r\n?|\n", line_break, str(value or "")).strip()

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and self.to_python(initial) != self.to_python(data)


class Number(Setting):
    def __init__(self, *args: Any, span: int = 2, **looks: Any) -> None:
        super().__init__(*args, span=span, attrs={"inputmode": "decimal"}, **looks)

    def read(self, text: str) -> int | float:
        return read_number(text)


class Choice(Setting):
    """`options` are values with their labels. None is the default."""

    def __init__(self, key: str, label: Any, hint: Any = "", *, options: dict[Any, Any], **looks: Any) -> None:
        super().__init__(key, label, hint, widget=QuickSelect(), **looks)
        self.offer(options)

    def offer(self, options: dict[Any, Any]) -> None:
        self.options = options
        self.widget.choices = [(Setting.show(self, value), label) for value, label in options.items()]

    def show(self, value: Any) -> str:
        if value is not None and value not in list(self.options):
            self.offer(self.options | {value: value})
        return super().show(value)

    def read(self, text: str) -> Any:
        return next((value for value in self.options if value is not None and str(value) == text), text)


class Switch(Setting):
    def __init__(self, *args: Any, **looks: Any) -> None:
        super().__init__(*args, widget=forms.CheckboxInput(check_test=bool), **looks)

    def show(self, value: Any) -> str:
        return "True" if value else ""

    def read(self, text: str) -> bool:
        return True


class Items(Setting):
    """Separated by commas. One that holds a comma goes in double quotes."""

    def show(self, value: Any) -> str:
        return ", ".join(map(quoted, value or ()))

    def read(self, text: str) -> list[str]:
        return [unquoted(item) for item in split_items(text)]


class Pairs(Setting):
    """One `name: value` a line."""

    def __init__(self, *args: Any, **looks: Any) -> None:
        super().__init__(*args, lines=2, span=6, code=True, **looks)

    def show(self, value: Any) -> str:
        return "\n".join(f"{quoted(name, ':：')}: {self._shown(item)}" for name, item in (value or {}).items())

    def read(self, text: str) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for line in filter(None, map(str.strip, text.split("\n"))):
            if not (found := _PAIR.fullmatch(line)):
                raise ValidationError(_("Write “%s” as a name, a colon and a value.") % line)
            if (name := unquoted(found[1].strip())) in pairs:
                raise ValidationError(_("The key “%s” appears twice.") % name)
            pairs[name] = self._value(found[2].strip())
        return pairs

    def _shown(self, item: str) -> str:
        return quoted(item, "") if _NEEDS_QUOTES.search(item.strip('"')) else item

    def _value(self, text: str) -> str:
        # Quotes around plain text are part of the value: an expression needs them, and so does an ETag.
        return unquoted(text) if _NEEDS_QUOTES.search(unquoted(text).strip('"')) else text


class Json(Setting):
    def __init__(self, *args: Any, lines: int = 4, **looks: Any) -> None:
        super().__init__(*args, lines=lines, span=6, code=True, **looks)

    def show(self, value: Any) -> str:
        return "" if value is None else json.dumps(value, ensure_ascii=False, indent=2)

    def read(self, text: str) -> Any:
        return read_json(text)


class Condition(Setting):
    """CEL. In the page, a script offers rows of field, comparison and value for those that rows can say."""

    def __init__(self, *args: Any, **looks: Any) -> None:
        super().__init__(*args, lines=2, span=6, code=True, attrs={"data-condition": ""}, **looks)


def split_items(text: str) -> list[str]:
    return list(filter(None, (item.strip() for item in _ITEM.findall(text))))


def quoted(text: str, separators: str = ",，、") -> str:
    plain = not _NEEDS_QUOTES.search(text) and not set(text) & set(separators)
    return text if plain else strict_json.dumps(text)


def unquoted(text: str) -> str:
    try:
        return str(strict_json.loads(text)) if re.fullmatch(_QUOTED, text) else text
    except strict_json.BadJSON:
        return text


def read_json(text: str) -> Any:
    try:
        return strict_json.loads(text)
    except strict_json.BadJSON as error:
        raise ValidationError(_("This is not valid JSON: %s.") % error) from None


def json_or_text(text: str) -> Any:
    try:
        return strict_json.loads(text)
    except strict_json.BadJSON:
        return text


def read_number(text: str) -> int | float:
    if not re.fullmatch(r"[-+]?(\d{1,30}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", text):
        raise ValidationError(_("“%s” is not a number.") % text)
    return int(text) if text.lstrip("+-").isdecimal() else float(text)
