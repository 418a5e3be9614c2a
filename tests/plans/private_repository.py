"""A company's Composer repository, in each layout that Composer reads."""

import hashlib
import json

from werkzeug.wrappers import Response

from tests.support.composer_repository import ComposerRepository
from tests.support.http import json_response

LAYOUTS = ("satis", "gitea", "inline", "includes", "providers", "lazy")


class PrivateRepository(ComposerRepository):
    """It answers only requests that have the `secret` header, if there is one."""

    def __init__(self, layout="satis", secret=None):
        super().__init__()
        self.layout, self.secret = layout, secret

    def answer(self, request):
        if self.secret and request.headers.get(self.secret[0]) != self.secret[1]:
            return Response(status=401)
        if (content := self._files(request.host_url).get(request.path)) is not None:
            return json_response(content)
        return super().answer(request)

    def _files(self, base):
        packages = {
            name: {version: {**entry, "uid": f"{name}{version}"} for version, entry in entries.items()}
            for name, entries in self.releases.items()
        }
        own = {name: {"packages": {name: entries}} for name, entries in packages.items()}
        listing = {"providers": {name: {"sha256": _hash(file)} for name, file in own.items()}}
        roots = {
            "satis": {"metadata-url": "/p2/%package%.json", "available-packages": list(packages)},
            "gitea": {"metadata-url": f"{base}p2/%package%.json"},
            "inline": {"packages": packages},
            "includes": {"includes": {"include/all.json": {}}},
            "lazy": {"providers-lazy-url": "/p/%package%.json"},
            "providers": {
                "providers-url": "/p/%package%$%hash%.json",
                "provider-includes": {"p/all$%hash%.json": {"sha256": _hash(listing)}},
            },
        }
        return {
            "/packages.json": {"packages": [], **roots[self.layout]},
            "/include/all.json": {"packages": packages},
            f"/p/all${_hash(listing)}.json": listing,
            **{f"/p/{name}.json": file for name, file in own.items()},
            **{f"/p/{name}${_hash(file)}.json": file for name, file in own.items()},
        }


def _hash(content):
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
