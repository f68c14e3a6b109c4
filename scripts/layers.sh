#!/usr/bin/env bash
# Fails if a crate depends on one that is not in a lower layer. docs/architecture.md describes the crates.
set -euo pipefail
cd "$(dirname "$0")/.."

# From the top down, by their names without `berth-`.
layers='server
lab
ports
api console gateway ssh cosign dns kubernetes oidc redfish smtp stripe ufm
compute
billing advisories fabric
iam fleet
catalog
kernel
agent berth pdf
wire csaf
types agent-proto commands helper islands mangle planner proof slurm telemetry'

# A service's tests may use the lab. They would take far longer to link with one of these.
too_large_for_tests='server console'

edges() {
  cargo tree --workspace --edges "$1" --depth 1 --prefix depth --no-dedupe |
    awk -v kind="$1" '/^[01]berth/ { name = substr($1, 2); sub(/^berth-/, "", name)
                                     if (/^0/) { user = name; print "crate", name } else print kind, user, name }'
}

{
  awk '{ for (i = 1; i <= NF; i++) print "layer", $i, NR }' <<<"$layers"
  edges normal,build
  edges dev
} | awk -v large=" $too_large_for_tests " '
  function refuse(why) { print "scripts/layers.sh: " why > "/dev/stderr"; failed = 1 }
  $1 == "layer" { depth[$2] = $3 }
  $1 == "crate" && !($2 in depth) { refuse("give " $2 " a layer") }
  $1 == "normal,build" && depth[$3] <= depth[$2] { refuse($2 " depends on " $3 ", which is not below it") }
  $1 == "dev" && index(large, " " $3 " ") { refuse("the tests of " $2 " link " $3) }
  END { exit failed }'
