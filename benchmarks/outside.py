"""The tests' stand-ins, made cheap: the real services would not share our cores.

They run in the benchmark's own process, which otherwise only waits.
"""

import json
import re
from contextlib import contextmanager

from tests.support.github import TOKEN, FakeGitHub
from tests.support.github_graphql import _Repository
from tests.support.gitserver import GitServer
from tests.support.http import json_response
from tests.support.packagist import FakePackagist
from tests.support.repos import make_bundle

from .harness import scratch

LATENCY = 0.05
ORIGINAL = "acme/OriginalBundle"


class Git(GitServer):
    """Remembers git's replies, until `replies` is cleared. A name in `copies` is served as another."""

    def __init__(self, root, latency):
        super().__init__(root, latency)
        self.replies, self.copies = {}, {}

    def _find(self, name):
        return super()._find(self.copies.get(name, name))

    def _upload_pack(self, folder, request):
        key = (folder, request.method, *sorted(re.split(rb"\s", request.body)))
        if key not in self.replies:
            self.replies[key] = super()._upload_pack(folder, request)
        return self.replies[key]


class GitHub(FakeGitHub):
    """Answers a healthy batch of node ids without graphql-core, which takes longer than the night itself."""

    def __init__(self, git):
        super().__init__(git.root)
        self.git, self.refs = git, {}

    def refs_of(self, repository):
        original = self[self.git.copies.get(repository.name, repository.name)]
        key = (original.name, original.pushed_at)
        if key not in self.refs:
            self.refs[key] = super().refs_of(original)
        return self.refs[key]

    def _graphql(self, request, token):
        variables = json.loads(request.get_data()).get("variables") or {}
        asked = [self.by_node_id[id] for id in variables.get("ids", ())]
        if list(variables) != ["ids"] or len(asked) > self.max_batch or any(it.deleted for it in asked):
            return super()._graphql(request, token)
        return json_response({"data": {"nodes": [self._node(it) for it in asked]}})

    def _node(self, repository):
        node = _Repository(self, repository).fields()
        arguments = {
            "issues": [["OPEN"]],
            "pullRequests": [["OPEN"]],
            "repositoryTopics": [20],
            "defaultBranchRef": [],
            "refs": ["refs/tags/", 5, {"direction": "DESC"}],
        }
        return node | {field: node[field](None, *given) for field, given in arguments.items()}


class Outside:
    def __init__(self, git):
        self.git, self.github, self.packagist = git, GitHub(git), FakePackagist()
        git.mount("/api", self.github)
        git.mount("/packagist", self.packagist)
        self.settings = {
            "github_url": git.url,
            "packagist_url": f"{git.url}/packagist",
            "github_token": TOKEN,
        }

    def original(self, name=ORIGINAL):
        """A bundle with 20 releases, to make copies of."""
        self.github.add(name)
        tags = [f"v{1 + number // 5}.{number % 5}.0" for number in range(20)]
        files = {"README.md": "# Original\n\n" + "Install it with Composer, and enable the bundle.\n" * 60}
        return make_bundle(self.git.root, name, tags=tags, files=files, package="acme/original-bundle")

    def copies(self, count):
        """Repositories under these names, all with the contents of the original."""
        names = [f"{ORIGINAL}-{number}" for number in range(1, count + 1)]
        for name in names:
            self.git.copies[name] = ORIGINAL
            self.github.add(name)
        return names

    def reset_counts(self):
        self.git.reset_counts()
        self.github.requests.clear()
        self.packagist.requests.clear()


@contextmanager
def outside(root=None, latency=LATENCY):
    with scratch() as folder, Git(root or folder, latency) as git:
        yield Outside(git)
