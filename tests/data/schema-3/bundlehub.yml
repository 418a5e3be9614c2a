namespace: bhtest_three
exchange: bhtest_three
modules: [mine]
timezone: Europe/Berlin
sources: {disabled: [github]}
locations:
  bhtest_three: [main, parts, adapted, quiet]
channels: [bhtest_three]
builders:
  inventory: {per: location, expect_every: 630720000}  # Twenty years.
  pricing: {per: location, bindings: ["pricing.{city}.all", "pricing.{city}.shops.*"]}
  catalog: {per: channel}
senders:
  till:
    inventory: {fields: {sku: article.code}}
  erp:
    inventory: {adapter: "mine:read_line"}
