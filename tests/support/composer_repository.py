"""A stand-in for a Composer repository such as Packagist's, which real Composer can use too."""

import re
import time
from collections import defaultdict
from datetime import UTC, datetime
from functools import lru_cache

from werkzeug.http import http_date
from werkzeug.wrappers import Response

from .http import FakeService, json_response

_FILE = re.compile(r"/p2/([^/]+/[^/~]+)(~dev)?\.json$")


class ComposerRepository(FakeService):
    """It answers under any path prefix. `releases` maps a name to its entries, by version."""

    def __init__(self):
        super().__init__()
        self.releases = defaultdict(dict)
        self.advisories = defaultdict(dict)
        self.advisories_in_files = True
        self.malware = {}  # A constraint, by package.
        self._modified = int(time.time()) - 100_000
        self._body = lru_cache(maxsize=None)(self._render)

    def publish(self, name, version, **fields):
        """Returns the entry as a lock file would have it."""
        source = {"type": "git", "url": f"https://git.invalid/{name}.git", "reference": version}
        entry = {"name": name, "version": version, "source": source, **fields}
        self.releases[name][version] = entry
        self._changed()
        return {**entry, "notification-url": "https://packagist.org/downloads/"}

    def withdraw(self, name, version):
        del self.releases[name][version]
        self._changed()

    def advise(self, name, id, affected, updated=None, **fields):
        usual = {
            "title": f"A flaw in {name}",
            "link": f"https://example.org/{id}",
            "cve": None,
            "severity": "high",
            "sources": [],
        }
        advisory = {"advisoryId": id, "packageName": name, "affectedVersions": affected, **usual}
        advisory |= {"reportedAt": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}", **fields}
        self.advisories[name][id] = (updated or time.time(), advisory)
        self._changed()

    def answer(self, request):
        if request.path.endswith("/packages.json"):
            base = request.script_root + request.path.removesuffix("/packages.json")
            api = {"metadata": self.advisories_in_files, "api-url": f"{base}/api/security-advisories/"}
            root = {"packages": [], "metadata-url": f"{base}/p2/%package%.json", "security-advisories": api}
            lists = {"filter": {"metadata": True, "lists": {"malware": {"enabled": True}}}}
            return json_response(root | (lists if self.malware else {}))
        if request.path.endswith("/api/security-advisories/"):
            names = [value for key, value in request.values.items(multi=True) if key.startswith("packages[")]
            return self._advisories(names, request.args.get("updatedSince", type=int))
        asked = _FILE.search(request.path)
        if not asked or asked[1] not in self.releases:
            return json_response({"status": "error", "message": "Package not found"}, 404)
        headers = {"Last-Modified": http_date(self._modified)}
        if request.headers.get("If-Modified-Since") == headers["Last-Modified"]:
            return Response(status=304)
        return Response(
            self._body(asked[1], bool(asked[2])), headers=headers, content_type="application/json"
        )

    def _changed(self):
        self._modified += 1
        self._body.cache_clear()

    def _render(self, name, branches):
        minified, last = [], {}
        for version, entry in self.releases[name].items():
            if (version.startswith("dev-") or version.endswith("-dev")) == branches:
                changes = {key: value for key, value in entry.items() if last.get(key) != value}
                minified.append(changes | dict.fromkeys(last.keys() - entry.keys(), "__unset"))
                last = entry
        file = {"minified": "composer/2.0", "packages": {name: minified}}
        if self.advisories_in_files and not branches:
            known = [advisory for _, advisory in self.advisories.get(name, {}).values()]
            file["security-advisories"] = [
                {key: each[key] for key in ("advisoryId", "affectedVersions")} for each in known
            ]
        if name in self.malware:
            file["filter"] = {"malware": [{"constraint": self.malware[name]}]}
        return json_response(file).get_data()

    def _advisories(self, names, since):
        if (since is None) == (not names):
            return json_response({"status": "error", "message": "Pass packages or updatedSince"}, 400)
        found = {
            name: [advisory for updated, advisory in known.values() if updated >= (since or 0)]
            for name, known in self.advisories.items()
            if name in names or not names
        }
        return json_response({"advisories": {name: each for name, each in found.items() if each} or []})
