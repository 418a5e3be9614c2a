"""A shop's category page on the SQL views, beside the same query on plain tables in the same PostgreSQL."""

from statistics import median

from .harness import Installation, timed
from .report import versus

# 14 locations, of which 4 are in berlin.
PLACES = "(SELECT (ARRAY['berlin', 'munich', 'hamburg', 'cologne'])[n % 4 + 1] || '.wh_' || n AS place, n"
PLACES += " FROM generate_series(0, 13) n) places"
STOCK = """
INSERT INTO bundlehub_stock
  (place, sku, counted, moved, baseline, counted_at, moved_at, folded_until, undated_at, listed, counts)
SELECT place, sku, (abs(hashtext(sku || n)) % 40)::text, (-(i % 13))::text, '0', at, at + 1, -1, -1, 0,
  ' ' || at || ':20'
FROM {places}, {skus};
CREATE TABLE plain_stock AS SELECT * FROM bundlehub_current_stock;
ALTER TABLE plain_stock ADD PRIMARY KEY (sku, city, location);
"""
# One SKU in twenty has a promotion too.
PRICES = """
TRUNCATE bundlehub_price;
DROP TABLE IF EXISTS plain_prices;
INSERT INTO bundlehub_price
  (place, sku, currency, price_list, min_quantity, valid_from, valid_to, price, stamp, corrected, inherited,
   announced)
SELECT place, sku, 'EUR', '', '1', valid_from, valid_to, round(cents * share / 100, 2)::text, at, '', 0, 0
FROM {priced}, {skus}, LATERAL (SELECT 100 + abs(hashtext(sku)) % 50000 AS cents) c,
  (VALUES ({start}, NULL::bigint, 1.0, 1), (1700000000000000, 4000000000000000, 0.8, 20))
  kinds (valid_from, valid_to, share, one_in)
WHERE i % one_in = 0;
ANALYZE bundlehub_price;
CREATE TABLE plain_prices AS SELECT * FROM bundlehub_current_prices;
ALTER TABLE plain_prices ADD PRIMARY KEY (sku, {price_key}, currency);
"""
BY_LOCATION = """
SELECT sku, min(price) AS price FROM {0}_prices JOIN {0}_stock USING (sku, city, location)
WHERE city = 'berlin' AND currency = 'EUR' AND quantity > 0 GROUP BY sku ORDER BY price, sku LIMIT 50
"""
BY_CHANNEL = """
SELECT sku, price FROM {0}_prices WHERE channel = 'web' AND currency = 'EUR'
AND sku IN (SELECT sku FROM {0}_stock WHERE city = 'berlin' AND quantity > 0) ORDER BY price, sku LIMIT 50
"""
INDEXES = "CREATE INDEX ON plain_stock (city, sku); CREATE INDEX ON plain_prices (price, sku)"
# Each has the places of its prices, their key in a plain table, the regular prices' start, and its query.
SHOPS = {
    "prices per location": (PLACES, "city, location", -2, BY_LOCATION),
    "prices per channel": ("(SELECT 'web' AS place) places", "channel", -2, BY_CHANNEL),
    "prices per channel, all dated": ("(SELECT 'web' AS place) places", "channel", 10**15, BY_CHANNEL),
}


def compare(hub, query, runs):
    """The median milliseconds on the views and on the plain tables, which take turns."""
    queries = [query.format(prefix) for prefix in ("bundlehub_current", "plain")]
    ours, theirs = map(hub.sql, queries)
    assert ours == theirs and len(ours) == 50
    times = [[timed(hub.sql, each) for each in queries] for _ in range(runs)]
    return [1000 * median(column) for column in zip(*times, strict=True)]


def run(options):
    size, runs = options.size(100_000, 5000), options.size(5, 1)
    skus = (
        "(SELECT i, 'SKU-' || lpad(i::text, 7, '0') AS sku, 1790000000000000 + i AS at"
        f" FROM generate_series(1, {size}) i) skus"
    )
    with Installation() as hub:
        hub.run("bundlehub", "stock")  # Creates the tables.
        hub.sql(STOCK.format(places=PLACES, skus=skus))
        for name, (priced, price_key, start, query) in SHOPS.items():
            hub.sql(PRICES.format(skus=skus, priced=priced, price_key=price_key, start=start))
            hub.settle()
            ours, theirs = compare(hub, query, runs)
            yield versus(f"{size:,} SKUs, {name}", ours, "plain tables", theirs, "ms", at_most=3)
        hub.sql(INDEXES)
        ours, theirs = compare(hub, query, runs)
        yield versus(f"{size:,} SKUs, {name}", ours, "with indexes made for this page", theirs, "ms")
