"""The GraphQL half of the GitHub stand-in: a subset of GitHub's schema, and its resolvers."""

from functools import cached_property, lru_cache

from graphql import GraphQLError, build_schema, execute_sync, parse, validate

SCHEMA = build_schema("""
scalar DateTime
scalar GitObjectID
scalar URI
enum IssueState { OPEN CLOSED }
enum PullRequestState { OPEN CLOSED MERGED }
enum OrderDirection { ASC DESC }
enum RefOrderField { TAG_COMMIT_DATE }
input RefOrder { field: RefOrderField!, direction: OrderDirection! }
interface Node { id: ID! }
interface RepositoryOwner { avatarUrl: URI! }
interface GitObject { oid: GitObjectID! }
type Commit implements GitObject { oid: GitObjectID! }
type Tag implements GitObject { oid: GitObjectID! }
type User implements RepositoryOwner { avatarUrl: URI! }
type Organization implements RepositoryOwner { avatarUrl: URI! }
type License { spdxId: String }
type Topic { name: String! }
type RepositoryTopic { topic: Topic! }
type RepositoryTopicConnection { nodes: [RepositoryTopic] }
type UserConnection { totalCount: Int! }
type IssueConnection { totalCount: Int! }
type PullRequestConnection { totalCount: Int! }
type Ref { name: String!, target: GitObject }
type RefConnection { totalCount: Int!, nodes: [Ref] }
type RateLimit { remaining: Int! }
type Repository implements Node {
  id: ID!, databaseId: Int, nameWithOwner: String!, owner: RepositoryOwner!
  description: String, homepageUrl: URI, licenseInfo: License, pushedAt: DateTime
  stargazerCount: Int!, forkCount: Int!, isArchived: Boolean!, isFork: Boolean!, isPrivate: Boolean!
  watchers: UserConnection!
  issues(states: [IssueState!]): IssueConnection!
  pullRequests(states: [PullRequestState!]): PullRequestConnection!
  repositoryTopics(first: Int): RepositoryTopicConnection!
  defaultBranchRef: Ref
  refs(refPrefix: String!, first: Int, orderBy: RefOrder): RefConnection
}
type Query {
  nodes(ids: [ID!]!): [Node]!
  repository(owner: String!, name: String!): Repository
  rateLimit: RateLimit
}
""")


def timestamp(moment):
    return moment and moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def run(github, query, variables, token):
    """The reply's body, and the repositories that were asked about (None for each missing one)."""
    document, errors = _checked(query)
    if errors:
        return {"errors": [error.formatted for error in errors]}, []
    root = _Query(github, token)
    result = execute_sync(SCHEMA, document, root, variable_values=variables)
    body = {"data": result.data}
    if result.errors:
        body["errors"] = [
            {"message": error.message, "path": error.path, **(error.extensions or {})}
            for error in result.errors
        ]
    return body, root.asked


@lru_cache(maxsize=256)
def _checked(query):
    try:
        document = parse(query)
    except GraphQLError as error:
        return None, [error]
    return document, validate(SCHEMA, document)


class _Query:
    def __init__(self, github, token):
        self.github, self.token, self.asked = github, token, []

    def nodes(self, _info, ids):
        if len(ids) > 100:
            raise GraphQLError("You may not provide more than 100 node ids.")
        return [
            self._node(self.github.by_node_id.get(id), f"a node with the global id of '{id}'") for id in ids
        ]

    def repository(self, _info, owner, name):
        return self._node(
            self.github.find(f"{owner}/{name}"), f"a Repository with the name '{owner}/{name}'."
        )

    def rateLimit(self, _info):
        return {"remaining": self.github.quotas["graphql"].remaining}

    def _node(self, repository, what):
        self.asked.append(repository)
        if not repository or not repository.visible_to(self.token):
            return GraphQLError(f"Could not resolve to {what}", extensions={"type": "NOT_FOUND"})
        if repository.blocked or repository.forbidden:
            return GraphQLError("Resource not accessible", extensions={"type": "FORBIDDEN"})
        return _Repository(self.github, repository).fields()


class _Repository:
    def __init__(self, github, repository):
        self.github, self.repository = github, repository

    @cached_property
    def git(self):
        return self.github.refs_of(self.repository)

    def fields(self):
        it = self.repository
        owner_id = self.github.owner_id(it)
        return {
            "__typename": "Repository",
            "id": it.node_id,
            "databaseId": it.id,
            "nameWithOwner": it.name,
            "owner": {
                "__typename": it.owner_type,
                "avatarUrl": f"https://avatars.example/u/{owner_id}?v=4",
            },
            "description": it.description,
            "homepageUrl": it.homepage,
            "licenseInfo": it.license and {"spdxId": it.license},
            "pushedAt": timestamp(it.pushed_at),
            "stargazerCount": it.stars,
            "forkCount": it.forks,
            "isArchived": it.archived,
            "isFork": it.fork,
            "isPrivate": it.private,
            "watchers": {"totalCount": it.watchers},
            "issues": lambda _, states=None: {"totalCount": it.issues + (states != ["OPEN"])},
            "pullRequests": lambda _, states=None: {"totalCount": it.pull_requests + (states != ["OPEN"])},
            "repositoryTopics": lambda _, first: {
                "nodes": [{"topic": {"name": n}} for n in it.topics[:first]]
            },
            "defaultBranchRef": self.branch,
            "refs": self.refs,
        }

    def branch(self, _info):
        name, head, _ = self.git
        return head and _ref(name, head, "Commit")

    def refs(self, _info, refPrefix, first, orderBy=None):
        tags = self.git[2] if refPrefix == "refs/tags/" else []
        ordered = tags[::-1] if orderBy and orderBy["direction"] == "DESC" else tags
        return {"totalCount": len(tags), "nodes": [_ref(*tag) for tag in ordered[:first]]}


def _ref(name, oid, kind):
    return {"name": name, "target": {"__typename": kind, "oid": oid}}
