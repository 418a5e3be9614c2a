"""A stand-in for GitHub's API, at /api/v3 and /api/graphql."""

import json
import math
import re
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dulwich.objects import Tag
from dulwich.repo import Repo

from . import github_graphql, github_search
from .github_graphql import timestamp
from .github_state import Quota, Repository
from .http import FakeService, json_response

TOKEN = "ghp_loopbackOnlyToken"


class FakeGitHub(FakeService):
    """`root`, if given, holds the bare repositories, as OWNER/NAME.git.

    tokens: the valid ones. max_batch: a larger GraphQL query times out with `timeout_status`.
    incomplete: how many of the next searches are incomplete. counts: requests by resource.
    policy: what a forbidden repository answers.
    """

    def __init__(self, root=None):
        super().__init__()
        self.root = root and Path(root)
        self.tokens = {TOKEN}
        self.quotas = {"core": Quota(5000, 3600), "graphql": Quota(5000, 3600), "search": Quota(30, 60)}
        self.anonymous_quotas = {"core": Quota(60, 3600), "graphql": Quota(0, 3600), "search": Quota(10, 60)}
        self.max_batch = 100
        self.timeout_status = 502
        self.incomplete = 0
        self.policy = "Resource not accessible by personal access token"
        self.by_node_id = {}
        self._names = {}  # Old names stay, until a new repository takes them.
        self._owners = {}
        self._tag_dates = {}
        self._secondary = (0, 403, True)

    def add(self, name, **facts):
        with self.lock:
            id = 1000 + len(self.by_node_id)
            facts.setdefault("created", datetime(2015, 1, 1, tzinfo=UTC) + timedelta(minutes=id * 20))
            repository = Repository(id, name, **facts)
            self.by_node_id[repository.node_id] = self._names[name.lower()] = repository
        return repository

    def find(self, name):
        return self._names.get(name.lower())

    def __getitem__(self, name):
        return self._names[name.lower()]

    def push(self, name):
        it = self[name]
        now = datetime.now(UTC).replace(microsecond=0)
        it.pushed_at = max(now, (it.pushed_at or now) + timedelta(seconds=1))

    def rename(self, old, new):
        with self.lock:
            repository = self._names[new.lower()] = self[old]
            self._move(f"{repository.name}.git", f"{new}.git")
            repository.name = new

    def delete(self, name):
        """Its folder is put away too, so git no longer finds it."""
        self[name].deleted = True
        self._move(f"{self[name].name}.git", f".deleted/{self[name].id}")

    def restore(self, name):
        self._move(f".deleted/{self[name].id}", f"{self[name].name}.git")
        self[name].deleted = False

    def set_quota(self, resource, remaining, reset_in=3600, limit=None):
        """With and without a token. After the reset the quota is full again."""
        for quota in (self.quotas[resource], self.anonymous_quotas[resource]):
            quota.limit = max(quota.limit, remaining) if limit is None else limit
            quota.remaining, quota.reset = remaining, math.ceil(time.time() + reset_in)

    def secondary_limit(self, seconds, status=403, retry_after=True):
        self._secondary = (time.time() + seconds, status, retry_after)

    @property
    def counts(self):
        return Counter(_resource(request.path) for request in self.requests)

    def owner_id(self, repository):
        return self._owners.setdefault(repository.owner.lower(), 1 + len(self._owners))

    def refs_of(self, repository):
        """The default branch, its head, and each tag's (name, id, kind), oldest first."""
        folder = self.root and self.root / f"{repository.name}.git"
        if not folder or not folder.exists():
            return "main", repository.head, [(name, id, "Commit") for name, id in repository.tags.items()]
        with Repo(str(folder)) as git:
            names, head = git.refs.follow(b"HEAD")
            tags = sorted(
                (*self._tag(git, id), name, id) for name, id in git.refs.as_dict(b"refs/tags").items()
            )
        branch = names[-1].decode().removeprefix("refs/heads/")
        return branch, head and head.decode(), [(n.decode(), id.decode(), kind) for _, kind, n, id in tags]

    def answer(self, request):
        token = request.headers.get("Authorization", "").rpartition(" ")[2]
        resource = _resource(request.path)
        if token not in self.tokens and (token or resource == "graphql"):
            return _error(401, "Bad credentials")
        quota = (self.quotas if token else self.anonymous_quotas)[resource]
        quota.renew()
        until, status, retry_after = self._secondary
        if time.time() < until:
            reply = _error(status, "You have exceeded a secondary rate limit.")
            if retry_after:
                reply.headers["Retry-After"] = math.ceil(until - time.time())
        elif quota.remaining <= 0 and resource == "graphql":
            reply = json_response(
                {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}
            )
        elif quota.remaining <= 0:
            reply = _error(403, "API rate limit exceeded")
        else:
            quota.remaining -= 1
            reply = getattr(self, f"_{resource}")(request, token)
        for name in ("limit", "remaining", "reset"):
            reply.headers[f"X-RateLimit-{name.title()}"] = getattr(quota, name)
        reply.headers["X-RateLimit-Resource"] = resource
        return reply

    def _organisation(self, name, request, token):
        owned = [it for it in self.by_node_id.values() if it.owner.lower() == name.lower()]
        if not any(it.owner_type == "Organization" for it in owned):
            return _error(404, "Not Found")
        if token and all(it.forbidden for it in owned):
            return _error(403, self.policy)
        size, page = min(int(request.args.get("per_page", 30)), 100), int(request.args.get("page", 1))
        visible = [it for it in owned if it.visible_to(token)]
        return json_response([self._describe(it) for it in visible[(page - 1) * size : page * size]])

    def _core(self, request, token):
        if organisation := re.fullmatch(r"/api/v3/orgs/([^/]+)/repos", request.path):
            return self._organisation(organisation[1], request, token)
        if request.path == "/api/v3/rate_limit":
            quota = (self.quotas if token else self.anonymous_quotas)["core"]
            quota.remaining += 1  # Asking is free.
            core = {"limit": quota.limit, "remaining": quota.remaining, "reset": quota.reset}
            return json_response({"resources": {"core": core}, "rate": core})
        asked = re.fullmatch(r"/api/v3/(?:repos/([^/]+/[^/]+)|repositories/(\d+))", request.path)
        it = asked and (self.find(asked[1]) if asked[1] else self.by_node_id.get(f"R_{asked[2]}"))
        if not it or not it.visible_to(token):
            return _error(404, "Not Found")
        if asked[1] and asked[1].lower() != it.name.lower():
            return _error(
                301, "Moved Permanently", {"Location": f"{request.host_url}api/v3/repositories/{it.id}"}
            )
        if it.blocked:
            return _error(451, "Repository access blocked")
        if it.forbidden and token:
            return _error(403, self.policy)
        return json_response(self._describe(it) | {"subscribers_count": it.watchers})

    def _graphql(self, request, token):
        sent = json.loads(request.get_data())
        body, asked = github_graphql.run(self, sent["query"], sent.get("variables"), token)
        quota = self.quotas["graphql"]
        quota.remaining = max(0, quota.remaining - max(0, round(len(asked) / 20) - 1))
        if len(asked) > self.max_batch or any(it and it.heavy for it in asked):
            message = "Something went wrong while executing your query. This may be the result of a timeout."
            return json_response({"data": None, "errors": [{"message": message}]}, self.timeout_status)
        return json_response(body)

    def _search(self, request, token):
        size, page = min(int(request.args.get("per_page", 30)), 100), int(request.args.get("page", 1))
        if (page - 1) * size >= 1000:
            return _error(422, "Only the first 1000 search results are available")
        visible = [it for it in self.by_node_id.values() if it.visible_to(token) and not it.blocked]
        try:
            found = github_search.matching(visible, request.args["q"])
        except (ValueError, KeyError) as error:
            return json_response({"message": "Validation Failed", "errors": [{"message": str(error)}]}, 422)
        if incomplete := self.incomplete > 0:
            self.incomplete -= 1
            found = found[::2]
        items = [self._describe(it) for it in found[:1000][(page - 1) * size : page * size]]
        return json_response({"total_count": len(found), "incomplete_results": incomplete, "items": items})

    def _describe(self, it):
        return {
            "id": it.id,
            "node_id": it.node_id,
            "full_name": it.name,
            "owner": {"login": it.owner, "id": self.owner_id(it), "type": it.owner_type},
            "description": it.description,
            "homepage": it.homepage,
            "stargazers_count": it.stars,
            "watchers_count": it.stars,
            "forks_count": it.forks,
            "open_issues_count": it.issues + it.pull_requests,
            "license": it.license and {"spdx_id": it.license},
            "topics": sorted(it.topics),
            "archived": it.archived,
            "fork": it.fork,
            "private": it.private,
            "created_at": timestamp(it.created),
            "pushed_at": timestamp(it.pushed_at),
        }

    def _tag(self, git, id):
        if id not in self._tag_dates:
            target = first = git[id]
            while isinstance(target, Tag):
                target = git[target.object[1]]
            self._tag_dates[id] = (
                getattr(target, "commit_time", 0),
                "Tag" if isinstance(first, Tag) else "Commit",
            )
        return self._tag_dates[id]

    def _move(self, old, new):
        if self.root and (self.root / old).exists():
            (self.root / new).parent.mkdir(parents=True, exist_ok=True)
            (self.root / old).rename(self.root / new)


def _resource(path):
    return "graphql" if path == "/api/graphql" else "search" if path.startswith("/api/v3/search/") else "core"


def _error(status, message, headers=None):
    return json_response({"message": message, "status": str(status)}, status, headers)
