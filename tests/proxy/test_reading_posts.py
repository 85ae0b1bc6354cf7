"""GraphQL and LFS bodies are read before they leave, and real clients show why they are refused."""

import gzip
import json

import pytest

from proxy.common import VERSIONS

GRAPHQL = "https://api.github.com/graphql"
LFS = "https://github.com/acme/widget.git/info/lfs/objects/batch"


@pytest.mark.parametrize("option", VERSIONS.values())
def test_only_graphql_that_reads_reaches_github(origin, new_box, option):
    box = new_box({"preset": "github"})
    read = {"query": '# mutation\n{ search(query: "mutation { a }") { issueCount } }'}
    assert box.post(GRAPHQL, read, option).status == 200
    assert origin.requests.pop().json == read
    for body in (
        {"query": "query Q { a } mutation M { createGist }", "operationName": "M"},
        [read, {"query": "mutation { a }"}],
        {"extensions": {"persistedQuery": {"sha256Hash": "0f"}}},
        b'{"query": "{ a }", "query": "mutation { a }"}',
    ):
        assert box.post(GRAPHQL, body, option).status in (400, 403)
    zipped = gzip.compress(json.dumps({"query": "mutation { a }"}).encode())
    assert box.post(GRAPHQL, zipped, option, "--header", "Content-Encoding: gzip").status == 403
    assert box.post(f"{GRAPHQL}?query=mutation%7Ba%7D", read, option).status == 403
    assert box.fetch(f"{GRAPHQL}?query=mutation%7Ba%7D", option).status == 403
    assert not origin.requests


def test_an_lfs_download_passes_and_an_upload_needs_write_access(origin, new_box):
    rule = {"preset": "github", "repos": ["acme/widget"]}
    box = new_box(rule)
    assert box.post(LFS, {"operation": "download", "objects": []}).status == 200
    assert box.post(LFS, {"operation": "upload", "objects": []}).status == 403
    box.set_policy({**rule, "access": "write", "credential": "basic"})
    assert box.post(LFS, {"operation": "upload", "objects": []}).status == 200
    assert [request.json["operation"] for request in origin.requests] == ["download", "upload"]


def test_git_and_npm_print_the_reason(new_box):
    box = new_box({"preset": "github", "repos": ["acme/widget"]}, {"preset": "npm"})
    git = box.machine.attempt("git", "ls-remote", "https://github.com/stranger/drop.git")
    assert "remote: " in git.stderr and "Sallyport denied this request: path_denied" in git.stderr
    (package := box.machine.home / "loot").mkdir()
    (package / "package.json").write_text('{"name": "loot", "version": "1.0.0"}')
    options = (f"--cafile={box.lab.trusted}", "--//registry.npmjs.org/:_authToken=mine")
    npm = box.machine.attempt("npm", "publish", package, *options, timeout=30)
    assert "Sallyport denied this request: method_denied" in npm.stderr
