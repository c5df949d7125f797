"""Django's PostgreSQL backend, quick to report a server that is down and to carry on after its restart."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import PoolTimeout

PATIENCE_SECONDS = 1


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not (pool := self.pool):
            return super().get_new_connection(conn_params)
        pool.open()
        while True:
            try:
                connection = pool.getconn(PATIENCE_SECONDS)
            except PoolTimeout:
                # The pool never says why it has nothing. If the server is at fault, this raises the reason.
                psycopg.connect(**conn_params).close()
                connection = pool.getconn()
            # The pool's own check sleeps 1, 2, 4... seconds between dead connections, and a restart leaves many.
            try:
                pool.check_connection(connection)
            except psycopg.OperationalError:
                pool.putconn(connection)
            else:
                return connection
