# A starter: one sandbox that may install packages, and is contained at its first violation.
# The addresses are from documentation ranges. Replace them and the interfaces, then:
#
#   sallyport check   --config sallyport.yaml
#   sallyport explain --config sallyport.yaml --sandbox eval-1 https://pypi.org/simple/
#   sallyport run     --config sallyport.yaml
#
# SIGHUP reloads the file; a bad one changes nothing.

name: gw1
state_dir: /var/lib/sallyport        # holds the event journal
# user: sallyport                    # to run as, once the ports are open

# The gateway is a wire between these two. Give them no address, bridge or forwarding on the host.
ports:
  sandbox: {interface: in0, driver: af_packet}   # or driver: af_xdp
  world: {interface: out0, driver: af_packet}    # or {pci: "0000:3b:00.1"}

resolvers: [198.51.100.53]           # the only servers that a sandbox may ask for names
routers: [192.0.2.1]                 # no sandbox may claim these addresses
# search_domains: [corp.example]     # as in the sandboxes' resolv.conf; the default suits Kubernetes
# dhcp: true                         # let the sandboxes' DHCP clients through

# workers: 2
# cores: [2, 3]                      # pins the workers, which then poll without pause
# capacity: {sandboxes: 10000, flows: 1000000, pins: 1000000, held_bytes: 128MiB}
# journal: {max_size: 10GB, max_age: 30d}

# api:
#   listen: 127.0.0.1:8470           # any address but loopback needs tls, or insecure: true
#   tls: {certificate: /etc/sallyport/api.crt, key: /etc/sallyport/api.key}
# redis:                             # copies every event to the stream sallyport:events
#   url: redis://127.0.0.1:6379      # or unix:///run/redis/redis-server.sock
#   password_file: /etc/sallyport/redis.password
#   max_length: 1000000

# Run in order at each containment. configs/hooks has programs for this, and a file that uses them.
# hooks:
#   - {name: kill, command: [/etc/sallyport/hooks/kill-cgroup], timeout: 5s}
#   - {name: tracker, url: "https://tracker.corp.example/sallyport", retries: 3}

# Keys that the gateway attaches to the requests that a rule allows. No sandbox ever holds one.
# credentials:
#   claude: {file: /etc/sallyport/secrets/claude, header: x-api-key, hosts: [api.anthropic.com]}
#   bot: {file: /etc/sallyport/secrets/bot, basic: x-access-token, hosts: [github.com, api.github.com]}

policies:
  coding:
    # mode: monitor                  # forward anyway, and record what would be denied
    # reveal: false                  # do not tell the sandbox why it was refused

    # All else is denied. A preset lets its tools install and not publish. It decrypts their TLS to
    # see which is which, so the sandbox must trust the certificate that `sallyport ca` prints. Each
    # file in configs/presets lists its hosts and requests.
    allow:
      - {preset: pypi}
      - {preset: npm}
      - {preset: debian}
      # - {preset: github, repos: [acme/widget]}   # fetch it, and not push
      # - {preset: github, repos: [acme/scratch], access: write, credential: bot}
      # - https://docs.example.com/public/   # decrypted, and only below that path
      # - https://api.example.com    # TLS on port 443, undecrypted
      # - "*.example.org"            # TLS and HTTP on ports 80 and 443, at any depth
      # A model's calls need a key, so add `credential: claude` to the next rule. An agent sends its
      # whole context at each turn, so the rule has limits of its own:
      # - {preset: anthropic, why: the model under test, limits: {flow_upload: 2GB, total_upload: 2GB}}
      # - {host: mirror.corp.example, private: true, ports: [80], methods: [GET, HEAD]}   # plain HTTP
      # - {host: git.example.com, ports: [22], protocols: [tcp], apps: [ssh]}
      # - {cidr: 203.0.113.0/28, ports: [5432]}
    # deny: [admin.example.org]      # wins over allow
    # inbound: [{cidr: 192.0.2.200/32, ports: [22]}]

    # Still denied, but not violations: what healthy machines look up unasked.
    ignore: [{preset: background}]

    # These bound what can leave through an allowed host. Requests that only read count too, and an
    # install of 5,000 packages sends about 6 MB of them.
    limits:
      flow_upload: 20MB              # resets the connection
      total_upload: 50MB             # contains the sandbox
      # total_download: 20GB
      # runtime: 1h
      # connections_per_host: 5000
      # open_connections: 500
      # connection_rate: 200         # a second
      # upload_rate: 1MB             # a second
      # lookups: 100                 # distinct names that only a wildcard allows

    # Cut the sandbox off at its first critical violation, such as a connection to an address that
    # no rule allows. A denied lookup has leaked nothing, and healthy tools make a few, so it takes
    # ten different names to do the same.
    contain: {violations: 1, denied_lookups: 10}

sandboxes:
  - id: eval-1
    addresses: [192.0.2.10]          # IPv6 and prefixes too
    policy: coding
    # mac: "00:00:5e:00:53:0a"       # its frames must come from this address
    # vlan: 100
    # labels: {task: example}        # copied into its events
    # allow: [https://data.example.com]   # for this sandbox alone
    # ttl: 2h

# Here each address becomes a sandbox, lab-ADDRESS, with its first packet.
# networks:
#   - {name: lab, cidr: 198.18.0.0/16, policy: coding, idle: 1h}
