"""The three databases, each able to load a frame and evaluate an expression on its rows."""

import datetime as dt
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pytest

TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "m": "INTERVAL"}


class Database:
    def __init__(self, dialect, connection, mark="?"):
        self.dialect, self.connection, self.mark = dialect, connection, mark

    def load(self, frame, sql_type=None):
        types = [sql_type or self.type_of(dtype) for dtype in frame.dtypes]
        columns = (f"{self.quoted(name)} {t}" for name, t in zip(frame, types, strict=True))
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TABLE t (row_id BIGINT, {', '.join(columns)})")
        values = [
            self.plain(x)
            for n, row in enumerate(frame.astype(object).to_numpy())
            for x in (n, *row)
        ]
        row = f"({', '.join([self.mark] * (1 + len(types)))})"
        self.connection.execute(f"INSERT INTO t VALUES {', '.join([row] * len(frame))}", values)

    def quoted(self, name):
        return '"' + name.replace('"', '""') + '"'

    def type_of(self, dtype):
        return TYPES.get(dtype.kind, "TEXT") + "TZ" * bool(getattr(dtype, "tz", None))

    def storable(self, frame):
        """Return the rows that the database can hold."""
        return frame

    def plain(self, value):
        if pd.isna(value):
            return None
        if isinstance(value, pd.Timedelta):
            return value.to_pytimedelta()
        if isinstance(value, dt.datetime):
            return str(value) if self.dialect == "sqlite" else value.to_pydatetime()
        return value.item() if hasattr(value, "item") else value

    def select(self, expression):
        found = self.connection.execute(f"SELECT {expression} FROM t ORDER BY row_id")
        return [row[0] for row in found.fetchall()]


@contextmanager
def open_database(dialect):
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as connection:
            yield Database(dialect, connection)
    elif dialect == "duckdb":
        config = {"autoinstall_known_extensions": False}
        with pytest.importorskip("duckdb").connect(config=config) as connection:
            yield Database(dialect, connection)
    else:
        psycopg = pytest.importorskip("psycopg")
        with (
            _server() as folder,
            psycopg.connect(host=folder, user="postgres", autocommit=True) as own,
        ):
            yield Database(dialect, own, "%s")


@contextmanager
def _server():
    """Start a PostgreSQL of our own, with default settings, on a socket in its folder."""
    found = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # since it refuses to run as root
    settings = os.environ | {"LD_PRELOAD": ""}  # it hangs with the runtime that .ci/sanitize loads
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found[0]).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(
                command, user=user, cwd=folder, env=settings, check=True, stdout=subprocess.DEVNULL
            )

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-o", f"-k {folder} -h '' -F", "-l", f"{folder}/log", "-w", "start")
        try:
            yield folder
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
