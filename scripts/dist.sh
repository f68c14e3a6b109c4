#!/usr/bin/env bash
# Usage: dist.sh PROGRAMS OUT
# Packs the programs in one directory into a tarball and, where dpkg is, Debian packages, with the Helm chart and checksums.
set -euo pipefail
programs=$(realpath "$1") out=$(realpath -m "$2")
cd "$(dirname "$0")/.."
umask 022
squeeze=gzip format=xz
# For tests, whose programs are large.
[ -z "${DIST_UNCOMPRESSED:-}" ] || squeeze=cat format=none

version=$("$programs/berth-server" --version | cut -d' ' -f2)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$out" "$scratch/stripped"
install -s "$programs"/{berth-server,berth-agent,berth} "$scratch/stripped"

# Everything but a program goes under the same name in the tarball and in the server's package.
share() {
  install -D -m 644 -t "$1/kubernetes" server/adapters/kubernetes/*.yaml
  install -D -m 644 -t "$1/monitoring" deploy/monitoring/alerts.yaml deploy/monitoring/dashboard.json
}

tarball() {
  local name
  name=berth-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
  share "$scratch/$name"
  cp LICENSE "$scratch/$name"
  ln "$scratch"/stripped/* "$scratch/$name"
  [ ! -f "$programs/terraform-provider-berth" ] || install "$programs/terraform-provider-berth" "$scratch/$name"
  tar --create --use-compress-program "$squeeze" --directory "$scratch" --file "$out/$name.tar.gz" "$name"
}

# package NAME PROGRAM DESCRIPTION [MORE LINES OF ITS CONTROL FILE]
package() {
  local name=$1 root=$scratch/$1 libraries
  mkdir -p "$root/usr/bin"
  ln "$scratch/stripped/$2" "$root/usr/bin"
  install -D -m 644 LICENSE "$root/usr/share/doc/$name/copyright"
  mkdir -p "$root/DEBIAN" "$scratch/debian"
  if [ -f "deploy/debian/$name.service" ]; then
    install -D -m 644 -t "$root/lib/systemd/system" "deploy/debian/$name.service"
    install -t "$root/DEBIAN" deploy/debian/postinst deploy/debian/prerm
  fi
  touch "$scratch/debian/control"
  libraries=$(cd "$scratch" && dpkg-shlibdeps --warnings=0 -O "$root/usr/bin/$2" | cut -d= -f2-)
  cat >"$root/DEBIAN/control" <<EOF
Package: $name
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Berth project
Section: admin
Priority: optional
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: $libraries${4:-}
Description: $3
EOF
  dpkg-deb --root-owner-group "-Z$format" --build "$root" "$out" >/dev/null
}

tarball
if command -v dpkg-shlibdeps >/dev/null; then
  share "$scratch/berth-server/usr/share/berth"
  install -D -m 644 -t "$scratch/berth-server/etc/berth" deploy/debian/berth.toml
  install -D -m 644 <(echo /etc/berth/berth.toml) "$scratch/berth-server/DEBIAN/conffiles"
  package berth-server berth-server "control plane that turns GPU servers into a cloud" \
    $', ca-certificates, passwd\nRecommends: fonts-noto-cjk, fonts-noto-core'
  package berth-agent berth-agent "reports a GPU server to Berth, and services its hardware"
  install -D -m 644 <("$programs/berth" completions bash) "$scratch/berth-cli/usr/share/bash-completion/completions/berth"
  package berth-cli berth "command line of a Berth cloud" $', ca-certificates\nRecommends: openssh-client'
else
  echo "Making no Debian packages: they need dpkg-dev." >&2
fi
# Helm says of each symbolic link that it has followed it.
cp -RL deploy/helm/berth "$scratch/chart"
helm package "$scratch/chart" --version "$version" --app-version "$version" --destination "$out" >/dev/null
(cd "$out" && sha256sum berth* >SHA256SUMS && ls)
