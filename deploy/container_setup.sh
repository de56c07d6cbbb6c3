#!/usr/bin/env bash
# The last step of each image: its user, what the scripts and an MPIJob need, and any further Debian packages.
set -euo pipefail
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates curl openssh-server "$@"
rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*

# Ubuntu's images have given that number to a user of their own.
! getent passwd ubuntu >/dev/null || userdel --remove ubuntu
useradd --uid 1000 --create-home --password '*' cnnbench
ln -s /opt/cnnbench/bin/cnnbench /usr/local/bin/
ln -s /opt/cnnbench/quickstart /home/cnnbench/

# Pods have no lasting host keys. This reaches only the workers of an MPIJob.
cat >/etc/ssh/ssh_config.d/mpijob.conf <<'TEXT'
Host *-worker-*
  Port 2222
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
TEXT
