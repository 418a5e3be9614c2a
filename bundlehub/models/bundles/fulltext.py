"""Each bundle's set of search terms: in FTS5 on SQLite, and in a tsvector under GIN on PostgreSQL.

Terms hold only letters and digits, and neither database parses or stems them, so both match alike.
"""

import json
from collections.abc import Iterable, Sequence

from msgspec.json import decode

from ..database import engine
from ..engines import Engine, Sqlite

_TABLE = "bundlehub_search"


def create_index(database: Engine) -> None:
    if isinstance(database, Sqlite):
        options = "tokenize=ascii, detail=none, columnsize=0"
        database.execute_sql(f"CREATE VIRTUAL TABLE {_TABLE} USING fts5(terms, {options})")
        return
    database.execute_sql(f"CREATE TABLE {_TABLE} (rowid INTEGER PRIMARY KEY, terms TSVECTOR NOT NULL)")
    # Every query reads the whole pending list, several times over.
    database.execute_sql(f"CREATE INDEX ON {_TABLE} USING gin (terms) WITH (gin_pending_list_limit = 256)")


def put(id: int, terms: Iterable[str]) -> None:
    database, values = engine(), (id, " ".join(sorted(terms)))
    if isinstance(database, Sqlite):
        database.execute_sql(f"REPLACE INTO {_TABLE} (rowid, terms) VALUES (?, ?)", values)
    else:
        database.execute_sql(
            f"INSERT INTO {_TABLE} VALUES (%s, %s::tsvector) ON CONFLICT (rowid)"
            f" DO UPDATE SET terms = excluded.terms WHERE {_TABLE}.terms <> excluded.terms",
            values,
        )


def drop(id: int) -> None:
    engine().execute_sql(f"DELETE FROM {_TABLE} WHERE rowid = {engine().param}", (id,))


def matching(choices: Sequence[Sequence[str]]) -> list[list[int]]:
    """For each choice of terms, the ids that have any of them. A term that ends in * is a prefix."""
    # One JSON array is read several times as fast as thousands of rows.
    if isinstance(engine(), Sqlite):
        sql = f"(SELECT json_group_array(rowid) FROM {_TABLE} WHERE {_TABLE} MATCH ?)"
        queries = [" OR ".join(terms) for terms in choices]
    else:
        # A planner that saw a common word would pass over the index, and unpack every bundle's terms.
        sql = f"(SELECT json_agg(rowid)::text FROM {_TABLE} WHERE terms @@ (SELECT %s::tsquery))"
        queries = [" | ".join(terms).replace("*", ":*") for terms in choices]
    distinct = list(dict.fromkeys(queries))
    (row,) = engine().execute_sql(f"SELECT {', '.join([sql] * len(distinct))}", distinct).fetchall()
    found = {query: decode(text or "[]", type=list[int]) for query, text in zip(distinct, row, strict=True)}
    return [found[query] for query in queries]


def existing(terms: Iterable[str]) -> list[str]:
    """Those that any bundle has. Asking for each is much quicker than one query with hundreds of ORs."""
    if isinstance(engine(), Sqlite):
        probe = f"EXISTS (SELECT 1 FROM {_TABLE} WHERE {_TABLE} MATCH value)"
        sql = f"SELECT value FROM json_each(?) WHERE {probe}"
    else:
        # With EXISTS, the planner would hope for an early match and pass over the index.
        probe = f"(SELECT count(*) FROM {_TABLE} WHERE terms @@ value::tsquery) > 0"
        sql = f"SELECT value FROM json_array_elements_text(%s::json) WHERE {probe}"
    return [term for (term,) in engine().execute_sql(sql, [json.dumps(list(terms))]).fetchall()]
