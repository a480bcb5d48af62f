"""Fills in a page's form as a browser would: what is not changed is sent as the page shows it."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, client, url, response=None, form="definition"):
        super().__init__()
        self.client, self.url = client, url
        self.response = response or client.get(url)
        assert self.response.status_code == 200
        self.text = self.response.content.decode()
        self.values, self._form, self._inside, self._select, self._area = {}, form, False, None, None
        self.feed(self.text)

    @property
    def errors(self):
        return {name: " ".join(errors) for name, errors in self.response.context["form"].errors.items()}

    def save(self, **changes):
        """The address that it leads to."""
        response = self._post(changes)
        assert response.status_code == 302, response.context["form"].errors
        return response["Location"]

    def refused(self, **changes):
        """The page, shown again."""
        return Page(self.client, self.url, self._post(changes))

    def _post(self, changes):
        return self.client.post(self.url, {k: v for k, v in (self.values | changes).items() if v is not False})

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self._inside = attrs.get("id") == self._form
        if not self._inside or "disabled" in attrs:
            return
        if tag == "input" and (attrs["type"] != "checkbox" or "checked" in attrs):
            self.values[attrs["name"]] = attrs.get("value", "on" if "checked" in attrs else "")
        elif tag == "select":
            self._select = self.values[attrs["name"]] = []
        elif tag == "option" and "selected" in attrs and self._select is not None:
            self._select.append(attrs["value"])
        elif tag == "textarea":
            self._area = attrs["name"]

    def handle_data(self, data):
        if self._area:
            self.values[self._area] = data.strip()

    def handle_endtag(self, tag):
        self._area = None
        if tag == "select":
            self._select = None


def edit(client, subject):
    return Page(client, f"/admin/registry/{subject._meta.model_name}/{subject.pk}/change/")


def add(client, model):
    return Page(client, f"/admin/registry/{model._meta.model_name}/add/")
