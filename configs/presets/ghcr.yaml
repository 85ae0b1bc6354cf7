description: Container images from GitHub's registry
source:
  - https://github.com/github/docs/blob/02ac71cd67/data/reusables/actions/runner-essential-communications.md
  - https://github.com/opencontainers/distribution-spec/blob/967efdc079/spec.md#endpoints
  - https://github.com/containerd/containerd/blob/301026e58c/core/remotes/docker/auth/fetch.go
# With anyone's token, ghcr.io takes pushes.
uploads: true
rules:
  - https://ghcr.io
  - https://pkg-containers.githubusercontent.com # layers
# A credential has `header: authorization` and `prefix: "Bearer "`, and its secret is a personal
# token in base64. Clients then ask for no token, so a write that carries one is the sandbox's own.
routes:
  ghcr.io:
    # A refresh token would be a credential inside the sandbox.
    - excluded: GET /token?offline_token=*
      why: The preset never signs in. Give its rule a credential, and leave out `docker login`.
    # A scope is repository:NAME:ACTIONS, where * is all actions. A space separates several scopes.
    - write:
        - GET /token?scope=*:push|*:push[!a-z0-9._/:-]*|*,push*
        - GET /token?scope=*:delete|*:delete[!a-z0-9._/:-]*|*,delete*
        - GET /token?scope=*[*]*
    - read: POST /token # a client that has signed in sends its password here
      keys: hidden
    # Even an anonymous pull has a token.
    - read:
        - GET /v2
        - GET /v2/**/manifests|blobs|tags|referrers/*
      keys: issued
    - read: GET /**
    - write: POST|PUT|PATCH|DELETE /v2/**/manifests|blobs/**
  pkg-containers.githubusercontent.com:
    - read: GET /**
      keys: signed
