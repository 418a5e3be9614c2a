"""The users' rules that this installation scores with, so that no process leaves one out unnoticed."""

from collections.abc import Collection

from ...errors import MissingRule
from ...scoring.registry import RULES
from ..database import Model, transaction
from ..fields import Text
from ..rows import tuples


class KnownRule(Model):
    name = Text(primary_key=True)
    module = Text()

    @classmethod
    def modules(cls) -> dict[str, str]:
        """Each rule's module, by the rule's name."""
        return dict(tuples(cls.select(cls.name, cls.module).order_by(cls.name)))

    @classmethod
    def enrol(cls) -> dict[str, str]:
        """Record this process's rules. Returns the modules of the installation's rules that it lacks."""
        known = cls.modules()
        for each in RULES.values():
            if not each.built_in and each.name not in known:
                with transaction():
                    cls.insert(name=each.name, module=each.module).on_conflict_ignore().execute()
        return {name: module for name, module in known.items() if name not in RULES}

    @classmethod
    def require_all(cls) -> None:
        for name, module in cls.enrol().items():
            raise MissingRule(
                f"the score has the rule {name}, which this process lacks; name {module} under `modules`,"
                f" or retire the rule with: bundlehub rules --forget {name}"
            )

    @classmethod
    def forget(cls, names: Collection[str]) -> None:
        with transaction():
            cls.delete().where(cls.name.in_(list(names))).execute()
