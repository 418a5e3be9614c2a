namespace: bhtest_two
exchange: bhtest_two
modules: [mine]
sources: {disabled: [github]}
locations:
  bhtest_two: [main, unacked, parts, held, renamed, late]
channels: [bhtest_two]
builders:
  inventory: {per: location}
  pricing: {per: location, bindings: ["pricing.{city}.all"]}
  catalog: {per: channel}
  orders: {per: once, queue: orders.bhtest_two, handler: "mine:take"}
