import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# SQLite drops a table's triggers when a migration rebuilds it: one that rebuilds the sessions must make them again.
LOG = "INSERT INTO search_change (project_id, session_id)"
FILED = "replace({0}terms, ' ', ' ' || {0}shelf)"
SQLITE = [
    """CREATE VIRTUAL TABLE search_index USING fts5(
        terms, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '._-$%+#'")""",
    f"""CREATE TRIGGER search_entry_added AFTER INSERT ON search_entry WHEN new.shelf <> '' BEGIN
        INSERT INTO search_index (rowid, terms) VALUES (new.session_id, {FILED.format("new.")}); END""",
    f"""CREATE TRIGGER search_entry_deleted AFTER DELETE ON search_entry WHEN old.shelf <> '' BEGIN
        INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', old.session_id, {FILED.format("old.")});
        END""",
    f"""CREATE TRIGGER search_session_added AFTER INSERT ON conversations_session BEGIN
        {LOG} VALUES (new.project_id, new.id); END""",
    f"""CREATE TRIGGER search_session_changed AFTER UPDATE OF revision, dated_at ON conversations_session
        WHEN new.revision <> old.revision OR new.dated_at <> old.dated_at BEGIN
        {LOG} VALUES (new.project_id, new.id); END""",
    f"""CREATE TRIGGER search_session_deleted AFTER DELETE ON conversations_session BEGIN
        {LOG} VALUES (old.project_id, old.id); END""",
]
POSTGRESQL = [
    f"""CREATE FUNCTION search_vector(shelf text, terms text) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE AS
        $$ BEGIN RETURN array_to_tsvector(string_to_array(ltrim({FILED.format("")}), ' ')); END $$""",
    "CREATE INDEX search_index ON search_entry USING gin (search_vector(shelf, terms)) WHERE shelf <> ''",
    # The planner expects a prefix to match a share of all rows, and would scan the table or spend 40 ms compiling.
    """CREATE FUNCTION search_look_up(query tsquery, most integer) RETURNS TABLE (session_id bigint, dated_at float8)
        LANGUAGE sql STABLE SET jit = off SET enable_seqscan = off AS
        $$ SELECT session_id, dated_at FROM search_entry
        WHERE shelf <> '' AND search_vector(shelf, terms) @@ query LIMIT most $$""",
    f"""CREATE FUNCTION search_log_rows() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN {LOG} SELECT project_id, id FROM touched; RETURN NULL; END $$""",
    f"""CREATE FUNCTION search_log_row() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN {LOG} VALUES (new.project_id, new.id); RETURN NULL; END $$""",
    """CREATE TRIGGER search_session_added AFTER INSERT ON conversations_session
        REFERENCING NEW TABLE AS touched EXECUTE FUNCTION search_log_rows()""",
    """CREATE TRIGGER search_session_changed AFTER UPDATE OF revision, dated_at ON conversations_session FOR EACH ROW
        WHEN (new.revision <> old.revision OR new.dated_at <> old.dated_at) EXECUTE FUNCTION search_log_row()""",
    """CREATE TRIGGER search_session_deleted AFTER DELETE ON conversations_session
        REFERENCING OLD TABLE AS touched EXECUTE FUNCTION search_log_rows()""",
]


def create_index(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in SQLITE if schema_editor.connection.vendor == "sqlite" else POSTGRESQL:
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('conversations', '0001_initial'),
        ('projects', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Indexer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('lease_token', models.BigIntegerField(db_default=0, default=0, editable=False)),
                ('lease_until', models.FloatField(db_default=0, default=0, editable=False)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Entry',
            fields=[
                ('session', models.OneToOneField(db_constraint=False, on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='search_entry', serialize=False, to='conversations.session')),
                ('revision', models.PositiveIntegerField()),
                ('dated_at', models.FloatField()),
                ('shelf', models.TextField(blank=True, help_text='Its project and day. Blank if it is too large for the index.')),
                ('terms', models.TextField(blank=True)),
            ],
            options={
                'verbose_name_plural': 'entries',
                'indexes': [models.Index(condition=models.Q(('shelf', '')), fields=['dated_at'], name='entry_without_shelf')],
            },
        ),
        migrations.CreateModel(
            name='Change',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('project', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='projects.project')),
                ('session', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='conversations.session')),
            ],
            options={
                'indexes': [models.Index(fields=['project', 'id'], name='change_by_project')],
            },
        ),
        migrations.RunPython(create_index),
    ]
