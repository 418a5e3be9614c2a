"""The public SQL views, and what users build on them."""

import json
from datetime import datetime
from decimal import Decimal

import pytest

from bundlehub.models import migrations
from bundlehub.models.database import engine
from tests.support.shelves import put, stock_up

AT = "2020-01-01T08:00:00.012345+00:00"


@pytest.fixture(autouse=True)
def shelves(database):
    stock_up("paris.wh_1", A="0.1", B=10, C=9)
    put("inventory.paris.wh_1", {"sku": "A", "change": "0.2", "id": "m", "at": AT})
    put("pricing.web", {"sku": "A", "price": "12.50", "currency": "EUR", "at": AT})


def select(query):
    """The rows as dicts. SQLite gives times and JSON as text, and fractions as floats."""
    cursor = engine().execute_sql(query)
    readers = {
        "at": lambda at: datetime.fromisoformat(f"{at}Z"),
        "images": json.loads,
        "attributes": json.loads,
    }

    def typed(name, value):
        if isinstance(value, str) and name in readers:
            return readers[name](value)
        return Decimal(str(value)) if isinstance(value, float) else value

    names = [column[0] for column in cursor.description]
    return [{name: typed(name, value) for name, value in zip(names, row, strict=True)} for row in cursor]


def test_the_views_have_their_columns_with_numbers_times_and_json():
    odd = 'a "\\u0000" ½'
    put(
        "catalog.web",
        {"sku": "A", "name": odd, "images": ["a.jpg"], "size": {"ml": 5}, "packaging": [], "at": AT},
    )
    at, web = datetime.fromisoformat(AT), {"sku": "A", "city": None, "location": None, "channel": "web"}
    entry = {"name": odd, "description": None, "images": ["a.jpg"], "attributes": {"size": {"ml": 5}}}

    for view, row in {
        "stock": {"sku": "A", "city": "paris", "location": "wh_1", "quantity": Decimal("0.3"), "at": at},
        "prices": {**web, "currency": "EUR", "price": Decimal("12.5"), "at": at},
        "products": {**web, **entry, "at": at},
    }.items():
        (found,) = select(f"SELECT * FROM bundlehub_current_{view} WHERE sku = 'A'")
        assert list(found.items()) == list(row.items())
    by_size = select("SELECT sku FROM bundlehub_current_stock WHERE quantity > 2 ORDER BY quantity")
    assert [row["sku"] for row in by_size] == ["C", "B"]


def test_no_catalog_entry_can_break_the_view():
    put("catalog.web", {"sku": "A", "name": "a\0b", "images": None}, {"sku": "B", "name": "Cup", "n": [1]})
    engine().execute_sql("UPDATE bundlehub_product SET fields = replace(fields, '[1]', '[1E+999999]')")

    rows = select("SELECT * FROM bundlehub_current_products ORDER BY sku")
    assert [(row["name"][0], row["images"]) for row in rows] == [("a", []), ("C", [])]


def test_a_migration_may_change_any_column_under_a_users_view(database, monkeypatch):
    def step(database):
        for table, column in (("stock", "counted"), ("price", "price"), ("product", "fields")):
            for change in (f"RENAME {column} TO old", f"ADD COLUMN {column} TEXT"):
                database.execute_sql(f"ALTER TABLE bundlehub_{table} {change}")
            database.execute_sql(f"UPDATE bundlehub_{table} SET {column} = old")
            database.execute_sql(f"ALTER TABLE bundlehub_{table} DROP COLUMN old")

    engine().execute_sql(
        "CREATE VIEW offers AS SELECT sku, quantity, price, name FROM bundlehub_current_stock"
        " JOIN bundlehub_current_prices USING (sku) LEFT JOIN bundlehub_current_products USING (sku)"
    )
    engine().execute_sql('CREATE VIEW "cheap ones" AS SELECT * FROM offers WHERE price < 20')
    if database == "servers":
        engine().execute_sql("GRANT SELECT ON bundlehub_current_stock TO PUBLIC")
    else:
        engine().execute_sql("CREATE TABLE orders (sku, price)")
        engine().execute_sql(
            "CREATE TRIGGER priced AFTER INSERT ON orders"
            " BEGIN UPDATE orders SET price = (SELECT price FROM offers); END"
        )
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, step])
    migrations.migrate(engine())

    expected = {"sku": "A", "quantity": Decimal("0.3"), "price": Decimal("12.5"), "name": None}
    assert select('SELECT * FROM "cheap ones"') == [expected]
    if database == "servers":
        may_read = "SELECT has_table_privilege('public', 'bundlehub_current_stock', 'select') AS may"
        assert select(may_read) == [{"may": True}]
    else:
        engine().execute_sql("INSERT INTO orders (sku) VALUES ('A')")
        assert select("SELECT price FROM orders") == [{"price": Decimal("12.5")}]
