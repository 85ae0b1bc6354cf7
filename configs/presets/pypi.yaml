description: Python packages from PyPI, for pip, uv and Poetry
source:
  - https://github.com/pypi/warehouse/blob/94c0752167/docs/user/api/index.md
  - https://github.com/pypi/warehouse/blob/045929b186/docs/user/api/upload.md
  - https://github.com/pypa/pip/blob/6d30920578/src/pip/_internal/models/index.py
  - https://github.com/python-poetry/poetry/blob/f467023368/src/poetry/repositories/pypi_repository.py
  - https://github.com/astral-sh/uv/blob/26a9dd4b21/crates/uv-python/src/downloads.rs
  - https://github.com/astral-sh/uv/blob/26a9dd4b21/crates/uv-audit/src/service/osv.rs
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/pypi/warehouse/blob/6b62157124/warehouse/routes.py
# Packages are published through upload.pypi.org. But pypi.org is also the web site, where anyone
# with an account can write text that others read, such as a profile.
uploads: true
rules:
  - https://pypi.org
  - https://files.pythonhosted.org
  - https://pypi.python.org # the index's former name, which redirects
  - https://releases.astral.sh # uv fetches a Python that is missing
write_rules:
  - https://upload.pypi.org
# PyPy and Poetry's Pythons are fetched only on request, and the latter need the github preset.
ignore:
  - api.osv.dev # uv's audit
  - bootstrap.pypa.io # get-pip.py
  - downloads.python.org # PyPy
routes:
  pypi.org pypi.python.org upload.pypi.org:
    # A link from an email confirms an address or accepts a role with a GET.
    - never: ANY /account|manage|_/**
      why: The preset never signs in, and never changes an account.
    - noise: POST /pypi|RPC2 # pip search, which PyPI has turned off
    - read: GET /**
    - write: POST /legacy
