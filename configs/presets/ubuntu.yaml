description: Ubuntu's packages and security updates from the main archive, for apt
source:
  - https://github.com/ubuntu/ubuntu-project-docs/blob/adfe1cbc65/docs/how-ubuntu-is-made/concepts/package-archive.md
  - https://github.com/canonical/cloud-init/blob/033412fab7/config/cloud.cfg.tmpl
  - https://github.com/Debian/apt/blob/6b12812427/apt-pkg/init.cc
  - https://github.com/canonical/ubuntu-pro-client/blob/09dc6819ac/docs/references/network_requirements.rst
# These hosts only serve files; developers upload to upload.ubuntu.com.
uploads: false
# An installer or a cloud image may choose a mirror, such as de.archive.ubuntu.com or
# us-east-1.ec2.archive.ubuntu.com. Many are run by third parties, so add the one that your image uses.
#
# apt first asks for an SRV record. That is refused as noise, and apt goes on to the name itself.
rules:
  - https://archive.ubuntu.com
  - https://security.ubuntu.com
  - {host: archive.ubuntu.com, ports: [80], methods: [GET, HEAD]}
  - {host: security.ubuntu.com, ports: [80], methods: [GET, HEAD]}
  - {host: ports.ubuntu.com, ports: [80], methods: [GET, HEAD]} # architectures other than x86
ignore:
  - "*.archive.ubuntu.com"
  - "*.ports.ubuntu.com"
  - changelogs.ubuntu.com # apt changelog
  # Ubuntu Pro's hooks in apt
  - motd.ubuntu.com
  - esm.ubuntu.com
  - contracts.canonical.com
  - api.snapcraft.io # packages that install a snap
