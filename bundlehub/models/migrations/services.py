"""Workers share what they know of each outside service."""

import peewee

from ..engines import Engine
from ..fields import Moment, Text


class Service(peewee.Model):
    name = Text(primary_key=True)
    problem = Text(null=True)
    problem_at = Moment(null=True)
    refuses_token = peewee.BooleanField()
    paused_until = Moment(null=True)
    relapses = peewee.IntegerField()

    class Meta:
        table_name = "bundlehub_service"


def migrate(database: Engine) -> None:
    peewee.SchemaManager(Service, database).create_all(safe=False)
