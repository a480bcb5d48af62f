"""Form fields in the theme's look. All are optional unless they say otherwise: the definitions know what is needed."""

from collections.abc import Iterable
from typing import Any

from django import forms
from unfold import widgets


class Text(forms.CharField):
    def __init__(self, label: Any, help_text: Any = "", example: Any = "", required: bool = False) -> None:
        widget = widgets.UnfoldAdminTextInputWidget({"placeholder": example, "autocomplete": "off"})
        super().__init__(label=label, help_text=help_text, required=required, widget=widget)


class Secret(forms.CharField):
    """Never sent back to the browser."""

    def __init__(self, label: Any, help_text: Any = "", strip: bool = True) -> None:
        widget = widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"})
        super().__init__(label=label, help_text=help_text, required=False, strip=strip, widget=widget)


class Upload(forms.FileField):
    def __init__(self, label: Any, help_text: Any = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False, widget=widgets.UnfoldAdminFileFieldWidget)


class Lines(forms.CharField):
    """A list, one item a line."""

    def __init__(self, label: Any, help_text: Any = "", example: str = "") -> None:
        widget = widgets.UnfoldAdminTextareaWidget({"rows": 3, "placeholder": example})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (self.prepare_value(value) or "").splitlines() if line.strip()]


class Number(forms.FloatField):
    def __init__(self, label: Any, help_text: Any = "", example: Any = "") -> None:
        widget = widgets.UnfoldAdminIntegerFieldWidget({"placeholder": example})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def to_python(self, value: Any) -> Any:
        number = super().to_python(value)
        return int(number) if number is not None and number.is_integer() else number


class Switch(forms.BooleanField):
    def __init__(self, label: Any, help_text: Any = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False, widget=widgets.UnfoldBooleanSwitchWidget)


class Choice(forms.ChoiceField):
    def __init__(self, label: Any, help_text: Any = "", choices: Any = ()) -> None:
        widget = widgets.UnfoldAdminSelectWidget
        super().__init__(label=label, help_text=help_text, required=False, choices=choices, widget=widget)


class Names(forms.MultipleChoiceField):
    """Several of the names on offer. With `free`, new ones can be typed."""

    def __init__(self, label: Any, help_text: Any = "", free: bool = False) -> None:
        typing = {"data-tags": "true", "data-token-separators": '[",", "，"]'}
        widget = widgets.UnfoldAdminSelect2MultipleWidget({"data-width": "100%"} | (typing if free else {}))
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def offer(self, names: Iterable[str]) -> None:
        self.choices = [(name, name) for name in dict.fromkeys(names)]

    def valid_value(self, value: Any) -> bool:
        # The action refuses a name that is not the tenant's, and suggests the nearest.
        return True
