"""One location's stock can be read without reading that of the others."""

from ..engines import Engine


def migrate(database: Engine) -> None:
    database.execute_sql("CREATE INDEX bundlehub_stock_place_sku ON bundlehub_stock (place, sku)")
