import re
from pathlib import Path

import pytest
from django.core.management import get_commands, load_command_class

from config.cli import USAGE
from config.variables import Variables

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = (ROOT / "docs/configuration.md").read_text()

env = Variables()


def test_the_reference_has_exactly_the_variables_that_are_read():
    source = "".join(path.read_text() for path in (ROOT / "config/settings").glob("*.py"))

    read = set(re.findall(r'\benv\.\w+\(\s*"(\w+)"', source))

    assert set(re.findall(r"^\| `([A-Z_]+)` \|", REFERENCE, re.MULTILINE)) == read > {"DATABASE_URL"}


def test_the_reference_and_the_usage_have_exactly_our_commands_and_options():
    def options(name, app):
        usage = load_command_class(app, name).create_parser("turnlight", name).format_usage()
        return set(re.findall(r"--[\w-]+", usage))

    ours = {name: options(name, app) for name, app in get_commands().items() if app.startswith("apps.")}
    rows = re.findall(r"^\| `turnlight ([\w-]+)(.*?)`", REFERENCE, re.MULTILINE)

    assert {name: set(re.findall(r"--[\w-]+", rest)) for name, rest in rows} == ours
    assert set(re.findall(r"^  ([\w-]+) ", USAGE, re.MULTILINE)) == ours.keys()


def test_a_value_is_taken_as_it_is_written_and_an_empty_one_as_unset(monkeypatch):
    monkeypatch.setenv("SECRET", "$HOME\n")
    monkeypatch.setenv("EMPTY", "")

    assert env.str("SECRET", "") == "$HOME"
    assert (env.int("EMPTY", 32), env.float("EMPTY", 30), env.choice("EMPTY", "text", "json")) == (32, 30, "text")


def test_a_database_url_may_have_an_encoded_password_and_parameters(monkeypatch):
    monkeypatch.setenv("URL", "postgresql://ana:a%2Fb%40c@db:6432/turnlight?sslmode=require")

    found = env.db_url("URL")

    assert [found[part] for part in ("PASSWORD", "PORT", "OPTIONS")] == ["a/b@c", 6432, {"sslmode": "require"}]


@pytest.mark.parametrize(
    ("read", "values"),
    [
        (lambda name: env.int(name, 32, least=1), ["0", "-3", "1.5", "hunter2"]),
        (lambda name: env.float(name, 30), ["0", "5m", "nan", "inf"]),
        (lambda name: env.choice(name, "text", "json"), ["hunter2"]),
        (env.db_url, ["sqlite://", "mysql://u:hunter2@db/t", "db/t", "postgres://db", "postgres://u:hunter2/x@db/t"]),
        (env.db_url, ["postgres://u:hunter2#x@db/t", "postgres://u:12/hunter2@db/t", "postgres://db:hunter2/t"]),
        (env.db_url, ["postgres://db/t?hunter2=1"]),
        (env.smtp_options, ["mail:25", "consolemail://", "smtp://u:hunter2/x@mail", "smtp://u:hunter2#x@mail"]),
    ],
)
def test_a_value_that_cannot_be_used_is_named_but_not_quoted(read, values, monkeypatch):
    for value in values:
        monkeypatch.setenv("SOME_VARIABLE", value)
        with pytest.raises(SystemExit, match=r"^SOME_VARIABLE must be") as raised:
            read("SOME_VARIABLE")
        assert "hunter2" not in str(raised.value)
