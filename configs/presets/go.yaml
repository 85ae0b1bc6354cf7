description: Go modules and their checksums, without the storage host that large modules need
source:
  - https://github.com/golang/go/blob/5b8ef3bed8/go.env
  - https://github.com/golang/go/blob/250fccbfac/src/cmd/go/internal/modfetch/sumdb.go
  - https://github.com/golang/go/blob/5824fba810/src/cmd/go/internal/vcs/vcs.go
  - https://github.com/golang/go/issues/52908
  - https://github.com/golang/telemetry/blob/16c97dc832/internal/upload/run.go
  - https://github.com/golang/vuln/blob/19b0bb6a27/internal/scan/flags.go
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
# Neither host takes a file, but each fetches a module that it has not seen from the server named
# in the module's path. Whoever runs that server reads the rest of the path, so the routes admit
# known hosts only.
uploads: true
# The proxy redirects some archives, such as large modules, to storage.googleapis.com. That name
# serves every Cloud Storage bucket, and a bucket's owner can log its requests, so it stays shut and
# such a download fails. Fill the module cache beforehand, run a proxy of your own, or allow the
# proxy's bucket, which is the first part of the path in that redirect:
#   {host: storage.googleapis.com, inspect: true, methods: [GET], paths: [/BUCKET/]}
#
# If the policy allows modules of another host, or only some of GitHub's `repos`, set
# GOPROXY=https://proxy.golang.org in the sandbox. Otherwise a mistyped version there is a violation.
rules:
  - https://proxy.golang.org
  - https://sum.golang.org
ignore: [
  storage.googleapis.com, telemetry.go.dev,
  vuln.go.dev, # govulncheck
  go.dev, dl.google.com, # Go's toolchains, when they are fetched without the proxy
  # The hosts of the routes below. The default GOPROXY ends in ",direct", so Go tries a module's own
  # host when the proxy has no such module or version.
  github.com, gitlab.com, bitbucket.org, codeberg.org, git.sr.ht, gitee.com, gopkg.in, golang.org,
  google.golang.org, cloud.google.com, firebase.google.com, cel.dev, gvisor.dev, go.chromium.org,
  rsc.io, filippo.io, gocloud.dev, go.starlark.net, go4.org, k8s.io, sigs.k8s.io, helm.sh, istio.io,
  knative.dev, go.etcd.io, oras.land, gomodules.xyz, tags.cncf.io, go.podman.io, cuelang.org,
  cuelabs.dev, cyphar.com, go.step.sm, go.opentelemetry.io, go.opencensus.io,
  contrib.go.opencensus.io, go.uber.org, go.yaml.in, go.mongodb.org, go.temporal.io, go.elastic.co,
  go.mozilla.org, gorm.io, entgo.io, ariga.io, xorm.io, modernc.org, gonum.org, gorgonia.org,
  connectrpc.com, buf.build, storj.io, code.gitea.io, code.cloudfoundry.org, charm.land, dario.cat,
  lukechampine.com, nhooyr.io, howett.net, layeh.com, software.sslmate.com, bazil.org, pgregory.net,
  nullprogram.com, olympos.io, golang.zx2c4.com, resty.dev, fyne.io, gioui.org, tailscale.com,
  dmitri.shuralyov.com, sourcegraph.com, launchpad.net, git.apache.org, honnef.co, mvdan.cc,
  4d63.com, go-simpler.org, gotest.tools, dev.gaijin.team, go.augendre.info, code.pfad.fr
  ]
routes:
  proxy.golang.org sum.golang.org:
    - below: [/, /sumdb/sum.golang.org]
      read:
        - GET /latest|supported
        - GET /tile/**
    # Only a host's own operator sees what is asked of it. A lookup has the version right after a
    # module's path, so a host that is itself a module is listed twice.
    - below: [/, /lookup, /sumdb/sum.golang.org/lookup]
      read:
        # Forges
        - GET /github.com|gitlab.com|bitbucket.org|codeberg.org|git.sr.ht|gitee.com|gopkg.in/**
        # Go and Google
        - GET /golang.org|google.golang.org|cloud.google.com|firebase.google.com|cel.dev/**
        - GET /gvisor.dev|go.chromium.org|rsc.io|filippo.io|gocloud.dev|gocloud.dev@*/**
        - GET /go.starlark.net|go.starlark.net@*|go4.org|go4.org@*/**
        # Kubernetes, containers and monitoring
        - GET /k8s.io|sigs.k8s.io|helm.sh|istio.io|knative.dev|go.etcd.io|oras.land/**
        - GET /gomodules.xyz|tags.cncf.io|go.podman.io|cuelang.org|cuelabs.dev|cyphar.com|go.step.sm/**
        - GET /go.opentelemetry.io|go.opencensus.io|go.opencensus.io@*|contrib.go.opencensus.io/**
        # Libraries that many modules need
        - GET /go.uber.org|go.yaml.in|go.mongodb.org|go.temporal.io|go.elastic.co|go.mozilla.org/**
        - GET /gorm.io|entgo.io|ariga.io|xorm.io|modernc.org|gonum.org|gorgonia.org/**
        - GET /connectrpc.com|buf.build|storj.io|code.gitea.io|code.cloudfoundry.org|charm.land/**
        - GET /dario.cat|lukechampine.com|nhooyr.io|howett.net|layeh.com|software.sslmate.com/**
        - GET /bazil.org|pgregory.net|nullprogram.com|olympos.io|golang.zx2c4.com|resty.dev/**
        - GET /fyne.io|gioui.org|gioui.org@*|tailscale.com|tailscale.com@*/**
        - GET /dmitri.shuralyov.com|sourcegraph.com|launchpad.net|git.apache.org/**
        # Linters and test tools
        - GET /honnef.co|mvdan.cc|4d63.com|go-simpler.org|gotest.tools|gotest.tools@*/**
        - GET /dev.gaijin.team|go.augendre.info|code.pfad.fr/**
    # Go asks for a project's own packages when an import is mistyped.
    - noise: GET /example.com|example.org|example.net/**
    - excluded: GET /**
      why: >-
        Go's proxy would fetch this module from a host that the preset does not list. If that HOST is
        trusted, allow https://proxy.golang.org/HOST/ and https://sum.golang.org/lookup/HOST/.
