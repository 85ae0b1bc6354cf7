description: Rust crates from crates.io, for Cargo with the sparse index, and rustup
source:
  - https://index.crates.io/
  - https://blog.rust-lang.org/2024/03/11/crates-io-download-changes.html
  - https://github.com/rust-lang/cargo/blob/010f171ca4/src/cargo/sources/git/utils.rs
  - https://github.com/rust-lang/rustup/blob/0878429a3d/src/dist/mod.rs
  - https://github.com/rust-lang/cargo/blob/af373f761a/crates/crates-io/lib.rs
# These hosts serve static files. Download counts are public, so a patient sender can signal a few
# bits.
uploads: false
rules:
  - https://index.crates.io
  - https://static.crates.io
  - https://static.rust-lang.org # rustup fetches a pinned toolchain that is missing
write_rules:
  - https://crates.io
ignore:
  - crates.io # cargo search and cargo info; it also takes cargo publish
  # The git index, which is the default before Cargo 1.70, and git dependencies. Both need the github
  # preset.
  - github.com
  - api.github.com
routes:
  crates.io:
    - read: GET /api/v1/crates/**
    - write:
        - PUT /api/v1/crates/new
        - PUT|DELETE /api/v1/crates/*/*/yank|unyank
