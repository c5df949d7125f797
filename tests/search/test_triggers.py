from django.db import connection


def test_the_triggers_that_feed_the_index_outlive_every_migration(db):
    """SQLite drops them, without a word, when a migration rebuilds their table."""
    expected = {"search_session_added", "search_session_changed", "search_session_deleted"}
    query = "SELECT tgname FROM pg_trigger"
    if connection.vendor == "sqlite":
        expected |= {"search_entry_added", "search_entry_deleted"}
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger'"

    with connection.cursor() as cursor:
        cursor.execute(query)
        assert expected - {name for (name,) in cursor.fetchall()} == set()
