"""Stand-ins for GitLab and Gitea: git and the API on one port. Fields follow each host's API description."""

import re
from contextlib import contextmanager
from dataclasses import dataclass

from .gitserver import GitServer
from .http import FakeService, json_response
from .repos import make_bundle

TOKEN = "forge-loopback-token"


@dataclass
class Project:
    path: str
    visibility: str = "private"  # Or "public", or "internal": open to all who are signed in.
    description: str | None = None
    stars: int = 0
    archived: bool = False
    shared_with: str | None = None
    marked_for_deletion_on: str | None = None


class FakeForge(FakeService):
    """token: the valid one. scoped: whether it may use the API. largest_page: a limit of the server's."""

    def __init__(self, git):
        super().__init__()
        self.git, self.token, self.scoped, self.largest_page = git, TOKEN, True, 50
        self.projects, self._old_paths = {}, {}
        git.mount("/api", self)

    def add(self, path, **facts):
        self.projects[path] = Project(path, **facts)
        self.set_visibility(path, self.projects[path].visibility)
        return self.projects[path]

    def bundle(self, path, **facts):
        self.add(path, **facts)
        package = "/".join(path.split("/")[-2:]).replace("Bundle", "-bundle").lower()
        return make_bundle(self.git.root, path, package=package)

    def set_visibility(self, path, visibility):
        self.projects[path].visibility = visibility
        self.git.private.pop(path, None)
        if visibility != "public":
            self.git.private[path] = self.token

    def rename(self, old, new):
        facts = vars(self.projects.pop(old))
        self.add(new, **{name: facts[name] for name in facts if name != "path"})
        self._old_paths[old] = self.git.redirects[old] = new
        (self.git.root / f"{old}.git").rename(self.git.root / f"{new}.git")

    def delete(self, path):
        del self.projects[path]
        (self.git.root / f"{path}.git").rename(self.git.root / f"{path}.deleted")

    def answer(self, request):
        token = request.headers.get("Authorization", "").partition(" ")[2]
        if token and (token != self.token or not self.scoped):
            return json_response({"message": "Unauthorized"}, 401 if token != self.token else 403)
        visible = {path: it for path, it in self.projects.items() if token or it.visibility == "public"}
        if asked := re.fullmatch(self.ONE, request.path):
            found = visible.get(asked[1]) or visible.get(self._old_paths.get(asked[1]))
            return json_response(self.describe(found)) if found else self.not_found()
        if asked := re.fullmatch(self.MANY, request.path):
            if not any(path.startswith(f"{asked[1]}/") for path in visible):
                return self.not_found()
            found = [it for it in visible.values() if self.belongs(it, asked[1], request.args)]
            size = min(int(request.args.get(self.SIZE, 20)), self.largest_page)
            start = (int(request.args.get("page", 1)) - 1) * size
            return json_response([self.describe(it) for it in found[start : start + size]])
        return json_response([]) if request.path == self.ALL else 404


class FakeGitLab(FakeForge):
    kind = "gitlab"
    ONE, MANY, ALL, SIZE = (
        r"/api/v4/projects/(.+)",
        r"/api/v4/groups/(.+)/projects",
        "/api/v4/projects",
        "per_page",
    )

    def not_found(self):
        return json_response({"message": "404 Project Not Found"}, 404)

    def schedule_deletion(self, path):
        self.rename(path, temporary := f"{path}-deletion_scheduled-42")
        self.projects[temporary].marked_for_deletion_on = "2026-01-05"

    def belongs(self, it, group, args):
        if it.shared_with == group:
            return args.get("with_shared", "true") == "true"
        deep = args.get("include_subgroups") == "true"
        return it.path.startswith(f"{group}/") if deep else it.path.rpartition("/")[0] == group

    def describe(self, it):
        return {
            "path_with_namespace": it.path,
            "description": it.description,
            "star_count": it.stars,
            "forks_count": 0,
            "topics": [],
            "archived": it.archived,
            "visibility": it.visibility,
            "marked_for_deletion_on": it.marked_for_deletion_on,
        }


class FakeGitea(FakeForge):
    kind = "gitea"
    ONE, MANY, ALL, SIZE = (
        r"/api/v1/repos/(.+/.+)",
        r"/api/v1/orgs/(.+)/repos",
        "/api/v1/repos/search",
        "limit",
    )

    def not_found(self):
        return json_response({"errors": None, "message": "The target couldn't be found."}, 404)

    def belongs(self, it, organisation, args):
        return it.path.startswith(f"{organisation}/")

    def describe(self, it):
        return {
            "full_name": it.path,
            "owner": {"visibility": "limited" if it.visibility == "internal" else "public"},
            "description": it.description or "",
            "website": "",
            "stars_count": it.stars,
            "forks_count": 0,
            "watchers_count": 1,
            "open_issues_count": 0,
            "topics": None,
            "archived": it.archived,
            "fork": False,
            "private": it.visibility == "private",
            "internal": False,
        }


@contextmanager
def serve_forge(kind, root, configure, monkeypatch):
    """A host of this kind, with its entry and its token in the settings."""
    root.mkdir()
    with GitServer(root) as git:
        forge = {"gitlab": FakeGitLab, "gitea": FakeGitea}[kind](git)
        with open("bundlehub.yml", "a") as file:
            file.write(f'git_hosts: {{"{git.host}": {{kind: {kind}, token_env: FORGE_TOKEN}}}}\n')
        monkeypatch.setenv("FORGE_TOKEN", TOKEN)
        configure()
        yield forge
