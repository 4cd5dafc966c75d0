# The keys are the flags of "halite serve --help". After a change: systemctl restart halite
data-dir: /var/lib/halite
listen: 127.0.0.1:4242
self-monitor: true

# By default, samples are kept forever, and the server takes at most half of the RAM.
#retention: 1y
#memory: 8GB

# To listen beyond loopback, make tokens first: see /usr/share/doc/halite/docs/install.md.
#auth-file: /etc/halite/auth.yaml
