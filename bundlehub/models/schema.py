"""Every table of the current schema."""

import peewee

from .engines import Engine
from .failures import Failure, Redelivery
from .turns import Turn

# A table stands after those that it refers to.
MODELS: list[type[peewee.Model]] = [
    Failure,
    Redelivery,
    Turn,
]


def create_tables(database: Engine) -> None:
    # The models' own connection would wait for the migration that is calling this.
    for model in MODELS:
        peewee.SchemaManager(model, database).create_all(safe=False)
