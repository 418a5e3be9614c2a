"""What Dramatiq and Celery do with a movement: one prepared statement, which is also the transaction."""

import os
import threading

import psycopg

SCHEMA = """
CREATE TABLE movement (
    place text COLLATE "C", sku text COLLATE "C", id text COLLATE "C", change numeric, at timestamptz,
    PRIMARY KEY (place, sku, id)
);
CREATE TABLE stock (place text COLLATE "C", sku text COLLATE "C", quantity numeric, PRIMARY KEY (place, sku))
"""
_APPLY = """
WITH new AS (
    INSERT INTO movement VALUES (%(place)s, %(sku)s, %(id)s, %(change)s, %(at)s)
    ON CONFLICT DO NOTHING RETURNING place, sku, change
)
INSERT INTO stock SELECT * FROM new
ON CONFLICT (place, sku) DO UPDATE SET quantity = stock.quantity + excluded.quantity
"""
_thread = threading.local()


def store(place, body):
    if not hasattr(_thread, "cursor"):
        _thread.cursor = psycopg.connect(os.environ["BUNDLEHUB_DATABASE_URL"], autocommit=True).cursor()
    _thread.cursor.execute(_APPLY, {"place": place, **body}, prepare=True)
