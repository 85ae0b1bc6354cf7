description: JavaScript packages from the npm registry, for npm, pnpm, Yarn, Bun, Corepack and node-gyp
source:
  - https://docs.npmjs.com/cli/v10/using-npm/registry
  - https://yarnpkg.com/getting-started/qa
  - https://github.com/nodejs/node-gyp/blob/42367da5a2/lib/process-release.js
  - https://github.com/nodejs/corepack/blob/b856c516c3/config.json
  - https://github.com/pnpm/pnpm/blob/36e5ae6ac8/pnpm11/config/normalize-registries/src/index.ts
  - https://github.com/yarnpkg/yarn/blob/c2dda503f3/src/constants.js
  - https://github.com/yarnpkg/berry/blob/0a3ccf919d/packages/yarnpkg-core/sources/TelemetryManager.ts
  - https://github.com/oven-sh/bun/blob/07bc87103b/docs/install/registries.md
  - https://github.com/scarf-sh/scarf-js/blob/923e164158/report.js
  - https://github.com/prisma/orm/discussions/29547
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/yarnpkg/yarn/blob/c2dda503f3/src/cli/commands/audit.js
# `npm publish` writes to the host that `npm install` reads from, under either name.
uploads: true
rules:
  - https://registry.npmjs.org
  - https://registry.yarnpkg.com # Yarn's default, an alias of the first
  - https://repo.yarnpkg.com # Corepack fetches Yarn 2 and later
  - https://nodejs.org # node-gyp fetches headers, and pnpm a pinned Node.js
# A package's install script can ask for any host. Those that fetch a binary from GitHub need the
# github preset.
ignore:
  - yarnpkg.com # Yarn 1's update check
  - classic.yarnpkg.com # where that check is redirected
  - browser-http-intake.logs.datadoghq.eu # later Yarns' telemetry
  - bun.report # Bun's crash reports
  - npm.jsr.io # pnpm's registry for @jsr packages
  - tuf-repo-cdn.sigstore.dev # npm audit signatures
  # Install scripts and telemetry of common packages
  - scarf.sh
  - binaries.prisma.sh
  - checkpoint.prisma.io
  - download.cypress.io
  - cdn.playwright.dev
  - playwright.download.prss.microsoft.com
  - googlechromelabs.github.io # Puppeteer
  - storage.googleapis.com # Puppeteer; it takes anyone's uploads
  - telemetry.vercel.com
routes:
  registry.npmjs.org registry.yarnpkg.com:
    - never:
        - ANY /-/npm/v1/tokens|hooks|oidc/**
        - ANY /-/v1/login|done/**
        - PUT|DELETE /-/user/**
      why: The preset never signs in, and never handles an account's tokens or hooks.
    - read:
        - GET /**
        # An install audits what it has installed. Older clients use the other two.
        - POST /-/npm/v1/security/advisories/bulk
        - POST /-/npm/v1/security/audits
        - POST /-/npm/v1/security/audits/quick
    - write:
        - PUT|DELETE /-/package/**/dist-tags/*
        - POST /-/stage/package/**
    - never: ANY /-/**
      why: The preset never changes accounts, teams or access.
    - write: PUT|DELETE /** # publish, deprecate and unpublish
