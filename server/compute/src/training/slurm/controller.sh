# shellcheck shell=bash disable=SC2154
# What rank 0 adds to node.sh: the controller and accounting. Their state is on the shared disk, so it outlasts the node.
state=/home/.slurm
export MYSQL_UNIX_PORT=$own/database/socket

# The lines of the first file that the second lacks.
beyond() { grep -vxF -f "$2" "$1"; }
accounts() { sacctmgr --immediate --quiet "$@"; }
holds() { [ -n "$(sacctmgr --noheader --parsable2 list "$@")" ]; }

prepare_state() {
  [ ! -e /etc/slurm/slurmdbd.conf ] || return 0
  # Anyone may write to the disk's root, and must not be able to move what is not theirs.
  chmod +t /home
  install -d -m 00700 -g 0 "$state" "$state/controller" "$own/database"
  touch "$state/logins" "$state/members"
  if [ ! -d "$state/database" ]; then
    rm -rf "$state/database.new"
    mariadb-install-db --no-defaults --datadir="$state/database.new" --skip-test-db --skip-name-resolve --force \
      --innodb-log-file-size=16M >"$own/database/log" 2>&1 || { cat "$own/database/log" && return 1; }
    mv "$state/database.new" "$state/database"
  fi
  install -m 600 "$files/slurmdbd.conf" /etc/slurm/
}

# Only root can reach its socket.
database() {
  exec mariadbd --no-defaults --user=root --datadir="$state/database" --socket="$MYSQL_UNIX_PORT" --skip-networking \
    --pid-file="$own/database/pid" --innodb-log-file-size=16M --innodb-lock-wait-timeout=900 --innodb-use-native-aio=0 \
    --log-warnings=0
}

# A member is lost when it is down, has a new workload or has left the cluster.
requeue_from_lost_nodes() {
  local node
  [ -n "${daemons[slurmctld]}" ] || return 0
  for node in $(beyond "$state/members" "$given/slurm_members" | cut -d' ' -f1); do
    scontrol update NodeName="$node" State=DOWN Reason='This node is being replaced or removed'
  done
}

follow_members() {
  local node
  cmp -s "$given/slurm_members" "$state/members" && return
  scontrol ping >/dev/null || return
  requeue_from_lost_nodes
  # It is refused for a node that was not down.
  for node in $(beyond "$given/slurm_members" "$state/members" | cut -d' ' -f1); do
    scontrol update NodeName="$node" State=RESUME 2>/dev/null
  done
  cp "$given/slurm_members" "$state/members"
}

# Someone who has left can submit nothing more, and keeps their files, their jobs and their records.
enrol() {
  local name=$1 uid=$2 standing=$3 level=None limit=-1
  [ -z "${taken[$name]}" ] || return 0
  [ "$standing" != admin ] || level=Administrator
  [ "$standing" != former ] || limit=0
  if [ ! -d "/home/$name" ]; then
    install -d -m 00750 -o "$uid" -g "$uid" "/home/$name"
    find /etc/skel -maxdepth 1 -type f -exec install -m 644 -o "$uid" -g "$uid" -t "/home/$name" {} +
  fi
  holds associations Users="$name" || accounts add user Name="$name" Account="$account" || return
  # It also fails if there is nothing to change.
  accounts modify user where Name="$name" set AdminLevel="$level" >/dev/null 2>&1
  accounts modify user where Name="$name" set MaxSubmitJobs="$limit" >/dev/null 2>&1
  holds users Name="$name"
}

follow_logins() {
  local name uid standing
  if ! cmp -s "$given/slurm_logins" "$state/logins"; then
    holds clusters Name="$cluster" || return
    holds accounts Name="$account" || accounts add account Name="$account" || return
    while read -r name uid standing; do
      enrol "$name" "$uid" "$standing" </dev/null || return
    done < <(beyond "$given/slurm_logins" "$state/logins")
    cp "$given/slurm_logins" "$state/logins"
  fi
  cp -u "$given/slurm_logins" "$own/ready"
}

listens() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Each daemon is started once the one before it answers.
control() {
  prepare_state || return
  keep mariadbd database
  [ -S "$MYSQL_UNIX_PORT" ] || return
  keep slurmdbd slurmdbd -D
  [ -n "${daemons[slurmctld]}" ] || listens 6819 || return
  keep slurmctld slurmctld -D
  follow_members && follow_logins
}
