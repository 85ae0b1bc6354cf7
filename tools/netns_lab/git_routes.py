"""Routes with which the lab's origin serves a repository to real git."""

import subprocess
from email.parser import BytesHeaderParser
from pathlib import Path

from host.paths import PATH

from .origin import Request, Response, Route

_ENVIRONMENT = {"PATH": PATH, "GIT_CONFIG_NOSYSTEM": "1"}
# One commit on main, in the language of `git fast-import`.
_HISTORY = b"""commit refs/heads/main
committer Lab <lab@example.com> 0 +0000
data 6
Start
M 644 inline README
data 6
hello
"""


def git_routes(folder: Path, name: str) -> dict[str, Route]:
    """Makes the bare repository FOLDER/NAME.git, which anyone may fetch from and push to."""

    def git(*arguments: str | Path, feed: bytes = b"", **variables: str) -> bytes:
        command, environment = ["git", *map(str, arguments)], _ENVIRONMENT | variables
        return subprocess.run(command, input=feed, env=environment, stdout=subprocess.PIPE).stdout

    def serve(request: Request) -> Response:
        """Git's smart protocol, through its own CGI program (RFC 3875)."""
        output = git(
            "http-backend",
            feed=bytes(request.body),
            GIT_PROJECT_ROOT=str(folder),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=request.headers.get("Git-Protocol", ""),
            REMOTE_USER="lab",
            REQUEST_METHOD=request.method,
            PATH_INFO=request.path,
            QUERY_STRING=request.query,
            CONTENT_TYPE=request.headers.get("Content-Type", ""),
            HTTP_CONTENT_ENCODING=request.headers.get("Content-Encoding", ""),
        )
        head, _, body = output.partition(b"\r\n\r\n")
        fields = BytesHeaderParser().parsebytes(head)
        status = int(fields.get("Status", "200")[:3])
        return Response(body, status, {"Content-Type": fields.get_content_type()})

    repository = folder / f"{name}.git"
    git("init", "--quiet", "--bare", "--initial-branch=main", repository)
    git("-C", repository, "fast-import", "--quiet", feed=_HISTORY)
    paths = ("info/refs", "git-upload-pack", "git-receive-pack")
    return {f"/{name}.git/{path}": serve for path in paths}
