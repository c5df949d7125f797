"""The `turnlight` command: Django's management commands under the product's name."""

import os
import sys
from importlib.metadata import version

USAGE = """\
Usage: turnlight COMMAND [OPTIONS]

  serve          Run the portal, the API and the background workers
  demo           Serve with a month of made-up conversations
  import         Import exported traces or chat logs from files
  export         Write every conversation and its verdict as JSON Lines
  check-judge    Score the judge on labelled sessions or pairs
  createkey      Print a new API key
  resetpassword  Print a link that sets someone's password
  worker         Run background workers alone
  backup         Write a copy of the database, while it runs
  restore        Fill the database from a backup
  vacuum         Rewrite the database's files without what was deleted
  rotatekey      Encrypt the stored secrets with a new key

`turnlight COMMAND --help` lists a command's options; `turnlight help` lists Django's own commands too.
"""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        sys.stdout.write(USAGE)
    elif arguments == ["--version"]:
        sys.stdout.write(f"turnlight {version('turnlight')}\n")
    else:
        from django.core.management import execute_from_command_line

        os.umask(0o077)  # The database may be in a folder that others can enter.
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
        execute_from_command_line(["turnlight", *arguments])
