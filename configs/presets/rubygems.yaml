description: Ruby gems from RubyGems.org, for gem and Bundler
source:
  - https://github.com/rubygems/rubygems/blob/69ec4a3a5f/lib/rubygems/defaults.rb
  - https://github.com/rubygems/rubygems/blob/69ec4a3a5f/bundler/lib/bundler/fetcher/base.rb
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/rubygems/rubygems/blob/69ec4a3a5f/lib/rubygems/gemcutter_utilities.rb
# `gem push` writes to the host that `gem install` reads from.
uploads: true
rules:
  - https://rubygems.org
  - https://index.rubygems.org
ignore:
  # Names that older clients use
  - api.rubygems.org
  - bundler.rubygems.org
routes:
  rubygems.org index.rubygems.org:
    # A GET of the first answers a password with a key.
    - never: ANY /api/v1/api_key*|web_hooks*|oidc|webauthn_verification*/**
      why: The preset never signs in, and never handles an account's keys or hooks.
    - read: GET /**
    - write:
        - POST /api/v1/gems
        - DELETE /api/v1/gems/yank
