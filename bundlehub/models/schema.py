"""Every table of the current schema."""

import peewee

from .bundles import Alias, Bundle, Finding, Owner
from .engines import Engine
from .failures import Failure, Redelivery
from .fulltext import create_index
from .nights import Night, Source
from .packages import Package
from .quota import Quota
from .repository import Checkout, Commit, Readme, Tag
from .runs import Run
from .scores import ScorePoint
from .stock import TABLES as STOCK_TABLES
from .turns import Turn

# A table stands after those that it refers to.
MODELS: list[type[peewee.Model]] = [
    Failure,
    Redelivery,
    Turn,
    *(Owner, Bundle, Alias, Finding, Run, Checkout, Readme, Commit, Tag, ScorePoint),
    *(Package, Quota, Source, Night),
    *STOCK_TABLES,
]


def create_tables(database: Engine) -> None:
    # The models' own connection would wait for the migration that is calling this.
    for model in MODELS:
        peewee.SchemaManager(model, database).create_all(safe=False)
    create_index(database)
