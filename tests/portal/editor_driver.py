"""Works the mapping editor over HTTP as a browser does: it posts the form and swaps in the parts that come back."""

import json
import re
from html.parser import HTMLParser

from django.urls import reverse

_VOID = {"input", "hr", "img", "link", "meta", "br"}


class Part:
    def __init__(self):
        self.controls, self.options, self.buttons, self.paths, self.tags, self.words = {}, {}, [], [], set(), []

    @property
    def text(self):
        return " ".join("".join(self.words).split())


class Parser(HTMLParser):
    """Splits a response into the elements that HTMX swaps by id. The rest is under the id `page`."""

    def __init__(self, html):
        super().__init__()
        self.parts = {"page": Part()}
        self.open = [self.parts["page"]]
        self.select = self.textarea = None
        self.feed(re.sub(r"\r\n?", "\n", html))

    def handle_starttag(self, tag, attributes):
        given, part = dict(attributes), self.open[-1]
        if "hx-swap-oob" in given:
            part = self.parts[given["id"]] = Part()
        if tag not in _VOID:
            self.open.append(part)
        part.tags.add(tag)
        name = given.get("name")
        if "data-path" in given:
            part.paths.append(given["data-path"])
        if tag == "button" and name == "action":
            part.buttons.append(given["value"])
        elif tag == "input" and name and (given.get("type") != "checkbox" or "checked" in given):
            part.controls[name] = given.get("value", "").replace("\n", "")
        elif tag == "select":
            self.select = name
        elif tag == "option":
            part.options.setdefault(self.select, []).append(given["value"])
            if "selected" in given or self.select not in part.controls:
                part.controls[self.select] = given["value"]
        elif tag == "textarea":
            self.textarea, part.controls[name] = name, ""

    def handle_endtag(self, tag):
        part = self.open.pop()
        if tag == "textarea":
            part.controls[self.textarea] = part.controls[self.textarea].removeprefix("\n").replace("\n", "\r\n")
            self.textarea = None

    def handle_data(self, data):
        if self.textarea:
            self.open[-1].controls[self.textarea] += data
        else:
            self.open[-1].words.append(data)


class Editor:
    def __init__(self, portal, source, *, project="support", **query):
        self.portal = portal
        self.url = reverse("mapping-editor", args=[project, source.stream["id"]])
        self.parts, self.redirect = {}, None
        self._swap(portal.get(self.url, query))

    def __getitem__(self, name):
        return self.form[name]

    @property
    def form(self):
        return {name: value for part in self.parts.values() for name, value in part.controls.items()}

    @property
    def buttons(self):
        return [value for part in self.parts.values() for value in part.buttons]

    @property
    def counts(self):
        return tuple(map(int, re.search(r"(\d+) ready (\d+) held (\d+) excluded", self.text("bar")).groups()))

    @property
    def definition(self):
        return json.loads(self.press("tab:json")["json"])

    def text(self, part):
        return self.parts[part].text

    def type(self, changes):
        for name, value in changes.items():
            part = next(part for part in self.parts.values() if name in part.controls)
            assert value in part.options.get(name, [value])
            part.controls[name] = value
        return self.send("")

    def press(self, action):
        assert action in self.buttons, self.buttons
        return self.send(action)

    def step(self):
        return self.press([value for value in self.parts["bar"].buttons if value.startswith("example:")][-1])

    def show_span(self, index):
        return self.type({"span": self.parts["record"].options["span"][index]})

    def offers(self, path):
        assert path in self.parts["record"].paths
        return [value.split(":")[1] for value in self.send(f"pick:{path}").parts["asking"].buttons]

    def map(self, path, use):
        assert use in self.offers(path)
        return self.press(f"use:{use}:{path}")

    def send(self, action):
        return self._swap(self.portal.post(self.url, self.form | {"action": action}, headers={"HX-Request": "true"}))

    def _swap(self, response):
        assert response.status_code == 200, response.content
        self.redirect = response.headers.get("HX-Redirect")
        parts = Parser(response.content.decode()).parts
        self.parts |= parts | {"page": self.parts.get("page", parts["page"])}
        return self
