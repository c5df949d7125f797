"""Uses pages over HTTP as a browser would: a form is posted with what the page put in it."""

import html
import re
from html.parser import HTMLParser
from urllib.parse import urlencode

from apps.core.background import Lane, run_due_work

HTMX = {"HX-Request": "true"}


class _Forms(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.buttons, self.links = {}, {}
        self._forms, self._form, self._control, self._text = {}, None, None, ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._form = self._forms[given.get("id")] = {**given, "values": {}}
        elif tag in ("a", "button", "select", "textarea"):
            self._control, self._text = given, ""
        elif tag == "option" and self._control and self._form:
            values, name = self._form["values"], self._control["name"]
            values[name] = given["value"] if "selected" in given else values.get(name, given["value"])
        elif tag == "input" and self._form and "name" in given and given["type"] != "file":
            is_choice = given["type"] in ("checkbox", "radio")
            if not is_choice or "checked" in given:
                self._form["values"][given["name"]] = given.get("value", "on" if is_choice else "")

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        control, label = self._control, " ".join(self._text.split())
        if tag == "form":
            self._form = None
        elif tag == "textarea":
            self._form["values"][control["name"]] = self._text.removeprefix("\n").replace("\n", "\r\n")
        elif tag == "button":
            self.buttons[label] = (self._forms[control["form"]] if "form" in control else self._form, control)
        elif tag == "a":
            self.links.setdefault(label, control["href"])
        if tag in ("a", "button", "select", "textarea"):
            self._control = None


class Page:
    def __init__(self, client, response):
        self.client, self.status, self.html = client, response.status_code, response.text
        self.path = response.request["PATH_INFO"]
        self.text = _words(self.html)
        parsed = _Forms(self.html)
        self.buttons, self.links = parsed.buttons, parsed.links

    @classmethod
    def open(cls, client, url, **options):
        return cls(client, client.get(url, follow=True, **options))

    def reload(self):
        return self.open(self.client, self.path)

    def poll(self):
        return self.open(self.client, self.path, headers=HTMX)

    def after_work(self):
        run_due_work(Lane.LOCAL, Lane.PROVIDERS)
        return self.reload()

    def follow(self, label):
        href = self.links[label]
        return self.open(self.client, self.path + href if href.startswith("?") else href)

    def press(self, label, **typed):
        form, button = self.buttons[label]
        values = form["values"] | ({button["name"]: ""} if "name" in button else {}) | typed
        url = form.get("action", self.path)
        if form.get("method") != "post":
            return self.open(self.client, f"{url}?{urlencode(values, doseq=True)}")
        return Page(self.client, self.client.post(url, values, follow=True))

    def value_of(self, button, name):
        return self.buttons[button][0]["values"][name]

    def error_of(self, field):
        found = re.search(rf'id="id_{field}_error">(.*?)</ul>', self.html)
        return _words(found[1]) if found else ""

    def counts(self):
        found = re.findall(r'<dd data-testid="(\w+)"[^>]*>(.*?)</dd>', self.html)
        return {name: int(_words(figure).replace(",", "")) for name, figure in found}

    @property
    def is_polling(self):
        return 'hx-trigger="every' in self.html

    @property
    def moves_on(self):
        return 'hx-trigger="load"' in self.html


def _words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())
