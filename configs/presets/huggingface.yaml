description: Models and data sets from the Hugging Face Hub, with its Xet storage and CDN
source:
  - https://huggingface.co/docs/hub/models-downloading#downloading-behind-a-proxy-or-firewall
  - https://huggingface.co/.well-known/meta.json
  - https://github.com/huggingface/datasets/blob/b7cb10b0e3/src/datasets/config.py
  - https://github.com/huggingface/datasets/blob/b7cb10b0e3/src/datasets/arrow_reader.py
  - https://github.com/huggingface/huggingface_hub/blob/ee0a4510f4/src/huggingface_hub/cli/_cli_utils.py
  - https://github.com/huggingface/transformers/blob/04017c2a46/src/transformers/safetensors_conversion.py
  - https://github.com/huggingface/huggingface_hub/blob/ee0a4510f4/src/huggingface_hub/hf_api.py
  - https://github.com/huggingface/huggingface_hub/blob/ee0a4510f4/src/huggingface_hub/utils/_telemetry.py
  - https://github.com/huggingface/xet-core/blob/af1a3ff93e/openapi/cas.openapi.yaml
  - https://github.com/huggingface/chat-ui/blob/c100c162fc/src/routes/api/fetch-url/+server.ts
  - https://github.com/git/git/blob/1a3e64c6c4/Documentation/gitprotocol-http.adoc
  - https://github.com/git-lfs/git-lfs/blob/af13aa8f25/docs/api/batch.md
# With anyone's token, the Hub takes commits, and the two cas-server hosts take file contents.
# Downloads need the same hosts.
uploads: true
# Left out: Spaces, and inference, which has a preset of its own. Hugging Face says that its storage
# hosts may change, and lists the current ones in the first two sources.
rules:
  - https://huggingface.co
  - https://hf.co # the Hub's short name
  - https://datasets-server.huggingface.co # load_dataset() asks it for a data set's files
  - https://cas-server.xethub.hf.co
  - https://cas-server.xethub-eu.hf.co
  - https://cas-bridge.xethub.hf.co # for clients without Xet
  - https://transfer.xethub.hf.co
  - https://transfer.xethub-eu.hf.co
  - https://cdn-lfs.hf.co
  - https://cdn-lfs-us-1.hf.co
  - https://cdn-lfs-eu-1.hf.co
  - {host: "*.cdn.hf.co", depth: 3, ports: [443], protocols: [tls]} # by cloud and region
ignore:
  # load_dataset() counts a download at the first, and looks for a prepared copy at the second.
  # Both take anyone's uploads.
  - s3.amazonaws.com
  - storage.googleapis.com
  - cdn-datasets.huggingface.co # another name for that count
  - safetensors-convert.hf.space # transformers asks it to convert a .bin model
  - pypi.org # the hf command's update check
routes:
  huggingface.co hf.co:
    # HuggingChat fetches any URL. The others give tokens, or have the Hub call a stranger's server.
    - never:
        - ANY /chat|oauth/**
        - ANY /api/settings|registry/**
        - ANY /api/models|datasets|spaces|kernels/*/*/jwt
      why: The preset covers repositories, and not accounts, tokens, webhooks or chat.
    - noise: ANY /api/telemetry/**
    - write:
        - GET /api/**/xet-write-token/**
        - GET /**/info/refs?service=git-receive-pack
    - read:
        - GET /**
        # Anyone can name a repository or a branch paths-info, so its place in the path is fixed. An
        # old repository has no owner, and its revision must not look like an action.
        - POST /api/models|datasets|spaces|kernels|buckets/*/*/paths-info/**
        - POST /api/models|datasets/*/paths-info/main|[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]*
    - excluded:
        - POST /api/models|datasets/*/paths-info/*
        - POST /api/models|datasets/*/paths-info/refs/**
      why: Name the repository with its owner, or the revision by its commit.
    - write:
        - POST|PUT|PATCH|DELETE /api/models|datasets|spaces|kernels|buckets|collections/**
        - POST|DELETE /api/repos/create|delete
        - POST /api/validate-yaml
    - never: ANY /api/**
      why: The preset never runs jobs, and never moves a repository.
    - below: &repository [/*, /*/*, /datasets|spaces/*/*]
      read:
        - POST /git-upload-pack
        - POST /info/lfs/locks/verify # Git LFS asks before every push
    - below: *repository
      read: POST /info/lfs/objects/batch
      body: lfs_batch
    - below: *repository
      write:
        - POST /git-receive-pack
        - POST /info/lfs/objects/verify
  cas-server.*.hf.co:
    - noise: POST /v1/telemetry
    - read: GET /**
      keys: issued
    - write: POST /v1|v2/xorbs|shards/**
      keys: issued
  cas-bridge.*.hf.co transfer.*.hf.co cdn-lfs*.hf.co *.cdn.hf.co:
    - read: GET /**
      keys: signed
