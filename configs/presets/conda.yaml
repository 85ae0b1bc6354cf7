description: Packages from conda-forge, other anaconda.org channels and the defaults, for conda and mamba
source:
  - https://github.com/conda/conda/blob/0f64223fb8/conda/base/constants.py
  - https://github.com/mamba-org/mamba/blob/03564bf487/libmamba/include/mamba/core/context.hpp
  - https://github.com/conda-incubator/ensureconda/pull/25
  - https://github.com/github/gh-aw/blob/06f3eac535/pkg/workflow/data/ecosystem_domains.json
  - https://github.com/conda/conda/blob/0f64223fb8/conda/common/url.py
# Both hosts serve files; publishing goes through api.anaconda.org. Download counts are public, so a
# patient sender can signal a few bits.
uploads: false
rules:
  - https://conda.anaconda.org
  - https://repo.anaconda.com
ignore:
  # Channels that are not on the CDN redirect here. S3 takes anyone's uploads.
  - binstar-cio-packages-prod.s3.amazonaws.com
  - conda.io # error reports
  - anaconda.org
  - api.anaconda.org
  - repo.continuum.io # the defaults' former name
routes:
  conda.anaconda.org repo.anaconda.com:
    - read: GET /t/** # a channel's URL with an account's token in it
      keys: hidden
    - read: GET /**
