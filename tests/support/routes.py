"""Every route in the URL confs, so that a test which walks them covers pages added later."""

from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize


def routes(urlconf):
    """Each route as a %-format and its parameters' names, such as ("/review/%(call_id)s/", ["call_id"])."""
    found = (normalize(expression)[0] for expression in _expressions(get_resolver(urlconf).url_patterns, ""))
    return list({f"/{shape}": names for shape, names in found}.items())


def _expressions(patterns, prefix):
    for each in patterns:
        expression = prefix + each.pattern.regex.pattern.removeprefix("^")
        if isinstance(each, URLResolver):
            yield from _expressions(each.url_patterns, expression)
        # Django's admin ends its lists with catch-alls, which only redirect or refuse.
        elif each.name or not expression.startswith("admin/") or "(" not in expression:
            yield expression
