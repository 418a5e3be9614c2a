"""A stand-in for Packagist. It answers under any path prefix."""

import re

from .composer_repository import ComposerRepository
from .http import json_response


class FakePackagist(ComposerRepository):
    """`packages` maps a name to its facts, which may be changed or deleted at any time."""

    def __init__(self):
        super().__init__()
        self.packages = {}

    def add(self, name, repository, abandoned=False, downloads=0, type="symfony-bundle", **more):
        """`abandoned` is False, True or the replacement's name; `downloads` are a month's."""
        facts = {"repository": repository, "abandoned": abandoned, "downloads": downloads, "type": type}
        self.packages[name] = facts
        facts.update(more)
        return facts

    def answer(self, request):
        if request.path.endswith("/packages/list.json"):
            return self._list(request.args.get("type"), request.args.getlist("fields[]"))
        details = re.search(r"/packages/([^/]+/[^/]+)\.json$", request.path)
        if details and details[1] in self.packages:
            return json_response({"package": {"name": details[1], **self.packages[details[1]]}})
        asked = re.search(r"/packages/([^/]+/[^/]+)/stats\.json$", request.path)
        if not asked or asked[1] not in self.packages:
            return super().answer(request)
        monthly = self.packages[asked[1]]["downloads"]
        return json_response(
            {"downloads": {"total": monthly * 20, "monthly": monthly, "daily": monthly // 30}}
        )

    def _list(self, type, fields):
        found = {name: facts for name, facts in self.packages.items() if type in (None, facts["type"])}
        if not fields:
            return json_response({"packageNames": list(found)})
        listed = {name: {field: facts[field] for field in fields} for name, facts in found.items()}
        return json_response({"packages": listed or []})
