"""Every table of the current schema."""

import peewee

from .bundles.advisories import Advisory
from .bundles.applications import AbandonedPackage, Application, Exposure, LockedPackage
from .bundles.bundle import Alias, Bundle, Finding, Owner
from .bundles.embeddings import Embedding
from .bundles.fulltext import create_index
from .bundles.git_data import Commit, KnownRefs, Readme, StoredOutline, Tag
from .bundles.known_rules import KnownRule
from .bundles.nights import Night, Source
from .bundles.packages import Package
from .bundles.quota import Quota
from .bundles.runs import Run
from .bundles.scores import ScorePoint
from .bundles.service_health import Service
from .bundles.stage_results import StageProgress, StageResult
from .engines import Engine
from .installation import Alert, Installation
from .leases import Lease
from .queues.arrivals import Arrival, Binding, QueueLog, Receipt
from .queues.events import EventBatch, Subscription
from .queues.failures import Failure, Redelivery
from .queues.unrouted import Kept, Redirect
from .stock.feeds import Feed
from .stock.levels import Stock
from .stock.movements import Movement
from .stock.place import Place
from .stock.prices import Price
from .stock.products import Product
from .stock.shared_copies import Shared, SharedCopyCursor
from .stock.snapshots import Part

# A table stands after those that it refers to.
MODELS: list[type[peewee.Model]] = [
    Failure,
    Redelivery,
    Lease,
    *(Subscription, EventBatch),
    *(Installation, Alert),
    *(Owner, Bundle, Alias, Finding, Run, KnownRefs, Readme, Commit, Tag, ScorePoint),
    *(StageResult, StageProgress, StoredOutline, Embedding),
    *(Application, LockedPackage, Exposure, AbandonedPackage),
    *(Package, Advisory, Quota, Service, Source, Night, KnownRule),
    *(QueueLog, Feed, Arrival, Receipt, Binding, Kept, Redirect),
    *(Stock, Movement, Price, Product, Place, Part, Shared, SharedCopyCursor),
]


def create_tables(database: Engine) -> None:
    # The models' own connection would wait for the migration that is calling this.
    for model in MODELS:
        peewee.SchemaManager(model, database).create_all(safe=False)
    create_index(database)
