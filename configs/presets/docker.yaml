description: Container images from Docker Hub, for Docker, Podman and containerd
source:
  - https://github.com/docker/docs/blob/00ba4d322d/content/manuals/desktop/setup/allow-list.md
  - https://github.com/docker/docs/pull/25124
  - https://github.com/containers/shortnames/blob/4a3f8d605e/shortnames.conf
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/opencontainers/distribution-spec/blob/967efdc079/spec.md#endpoints
  - https://github.com/containerd/containerd/blob/301026e58c/core/remotes/docker/auth/fetch.go
# `docker push` writes to the host that `docker pull` reads from.
uploads: true
rules:
  - https://registry-1.docker.io
  - https://auth.docker.io
  - https://index.docker.io # login and search, and some clients' name for the registry
  - https://registry.hub.docker.com
  # A layer comes from one of these.
  - https://production.cloudfront.docker.com
  - https://production.cloudflare.docker.com
  - https://docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com
ignore:
  - docker.io
  # Docker's plugins and Desktop: hints, updates and error reports
  - hub.docker.com
  - api.docker.com
  - api.dso.docker.com
  - desktop.docker.com
  - notify.bugsnag.com
  - sessions.bugsnag.com
  # Podman tries these for an image that names no registry.
  - quay.io
  - registry.fedoraproject.org
  - registry.access.redhat.com
# A credential is `basic`, for auth.docker.io alone. The sandbox then holds the short-lived token
# that this host gives for one repository.
routes:
  auth.docker.io:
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
    - read: GET /**
  registry-1.docker.io index.docker.io registry.hub.docker.com:
    # Even an anonymous pull has a token.
    - read:
        - GET /v2
        - GET /v2/**/manifests|blobs|tags|referrers/*
      keys: issued
    - read: GET /**
    - write: POST|PUT|PATCH|DELETE /v2/**/manifests|blobs/**
      keys: issued
  production.*.docker.com *.r2.cloudflarestorage.com:
    - read: GET /**
      keys: signed
