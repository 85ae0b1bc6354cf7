description: Debian's packages and security updates, for apt
source:
  - https://www.debian.org/doc/manuals/debian-reference/ch02.en.html
  - https://www.debian.org/doc/manuals/debian-handbook/apt.en.html
  - https://github.com/Debian/apt/blob/6b12812427/apt-pkg/init.cc
# Both hosts only serve files; maintainers upload to other hosts.
uploads: false
# apt first asks for an SRV record. That is refused as noise, and apt goes on to the name itself.
rules:
  - https://deb.debian.org
  - https://security.debian.org
  - {host: deb.debian.org, ports: [80], methods: [GET, HEAD]}
  - {host: security.debian.org, ports: [80], methods: [GET, HEAD]}
ignore:
  - metadata.ftp-master.debian.org # apt changelog
  - popcon.debian.org # package statistics
