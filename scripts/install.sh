#!/usr/bin/env bash
# Installs the named parts into .tools/, unless the machine has them, and links programs into .tools/bin.
# It is silent when nothing is missing. Keep it working on bash 3.2, which is what macOS has.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/.tools
mkdir -p "$tools/bin"
PATH=$tools/bin:$PATH

say() { echo "$*" >&2; }

fail() {
  say "$*"
  exit 1
}

have() {
  local program
  for program; do command -v "$program" >/dev/null || return 1; done
}

# link DIRECTORY PROGRAM...
link() {
  local directory=$1 program
  shift
  for program; do ln -sf "$directory/$program" "$tools/bin/$program"; done
}

fetch_micromamba() {
  local platform
  case "$(uname -s) $(uname -m)" in
    "Linux x86_64") platform=linux-64 ;;
    "Linux aarch64") platform=linux-aarch64 ;;
    "Darwin x86_64") platform=osx-64 ;;
    "Darwin arm64") platform=osx-arm64 ;;
    *) say "There is no micromamba for $(uname -sm)." && return 1 ;;
  esac
  say "Downloading micromamba into .tools/bin"
  curl --fail --silent --show-error --location --retry 3 --output "$tools/micromamba.part" \
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" &&
    chmod +x "$tools/micromamba.part" && mv "$tools/micromamba.part" "$tools/bin/micromamba"
}

# conda_install NAME PACKAGE... makes the environment .tools/NAME afresh.
conda_install() {
  local prefix=$tools/$1
  shift
  have micromamba || fetch_micromamba || return 1
  # A micromamba of our own keeps its package cache here too.
  if [ -x "$tools/bin/micromamba" ]; then export MAMBA_ROOT_PREFIX=$tools/mamba; fi
  say "Installing $* from conda-forge"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# apt_install PACKAGE... fails where that is not ours to do.
apt_install() {
  [ "$(id -u)" = 0 ] && have apt-get || return 1
  say "Installing $*"
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
}

# apt_unpack PACKAGE DIRECTORY PROGRAM... is for a package that would start a service if it were installed.
apt_unpack() {
  local package=$1 directory=$2
  shift 2
  have apt-get dpkg-deb || return 1
  say "Unpacking $package into .tools/$package"
  rm -rf "${tools:?}/$package" && mkdir "$tools/$package"
  [ "$(id -u)" != 0 ] || apt-get update -qq
  (cd "$tools/$package" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb .) && link "$tools/$package/$directory" "$@"
}

postgres_programs=(postgres initdb psql pg_dump pg_restore)

# Whether a directory holds a whole Postgres of version 15 or later.
postgres_fits() {
  local program
  for program in "${postgres_programs[@]}"; do [ -x "$1/$program" ] || return 1; done
  [ "$("$1/postgres" --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/')" -ge 15 ] || return 1
  # Some distributions package the extensions apart.
  [ ! -x "$1/pg_config" ] || [ -f "$("$1/pg_config" --sharedir)/extension/btree_gist.control" ]
}

install_postgres() {
  local directory
  # Missing links are made to the Postgres that is linked already, since its data may fit no other.
  for directory in "$tools/bin" "$(dirname "$(readlink "$tools/bin/postgres" || echo /)")" \
    "$(dirname "$(command -v postgres || echo /)")" /usr/lib/postgresql/*/bin \
    /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin; do
    if postgres_fits "$directory"; then
      [ "$directory" = "$tools/bin" ] || link "$directory" "${postgres_programs[@]}"
      return
    fi
  done
  conda_install postgres 'postgresql=18' || fail "Could not install Postgres. Install version 15 or later yourself."
  link "$tools/postgres/bin" "${postgres_programs[@]}"
}

install_kubernetes() {
  local programs=(etcd kube-apiserver kube-scheduler kube-controller-manager kubectl)
  local without="Berth will use its in-memory orchestrator, and the Kubernetes tests will be skipped."
  if have "${programs[@]}"; then
    [ -x "$tools/bin/kubectl" ] || link "$(dirname "$(command -v kubectl)")" kubectl
  elif [ "$(uname -s)" != Linux ]; then
    say "The Kubernetes control plane is built for Linux only. $without"
  elif conda_install kubernetes etcd 'kubernetes-server=1.34' 'kubernetes-client=1.34'; then
    link "$tools/kubernetes/bin" "${programs[@]}"
  else
    say "Could not install the Kubernetes control plane for $(uname -sm). $without"
  fi
}

# islands.sh uses .tools/wasm-rust when it exists.
install_wasm() {
  local target=wasm32-unknown-unknown
  [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ] && return
  [ -d "$tools/wasm-rust/lib/rustlib/$target" ] && return
  have rustup && rustup target add "$target" && return
  conda_install wasm-rust 'rust=1.96' "rust-std-$target=1.96" || fail "Could not install Rust's $target target."
}

install_linters() {
  if ! cargo fmt --version >/dev/null 2>&1 || ! cargo clippy --version >/dev/null 2>&1; then
    rustup component add rustfmt clippy || fail "Install rustfmt and clippy for your Rust toolchain."
  fi
  have shellcheck && return
  conda_install shellcheck shellcheck || fail "Could not install shellcheck."
  link "$tools/shellcheck/bin" shellcheck
}

install_playwright() {
  if ! have node npm || [ "$(node -p 'parseInt(process.versions.node)')" -lt 20 ]; then
    conda_install node 'nodejs>=20' || fail "Could not install Node.js. Install version 20 or later yourself."
    link "$tools/node/bin" node npm npx
    hash -r
  fi
  local installed=playwright/node_modules/.installed-lock.json
  cmp -s playwright/package-lock.json "$installed" && return
  (cd playwright && npm ci --no-audit --no-fund)
  cp playwright/package-lock.json "$installed"
}

# The test identity provider is one of the browser tests' packages. Only single sign-on needs it.
install_provider() {
  if scripts/install.sh playwright; then
    ln -sf "$PWD/playwright/support/provider.mjs" "$tools/bin/berth-test-provider"
  else
    say "The demo will run without its test identity provider."
  fi
}

# A mail server, a BMC emulator, a SCIM client, a fuzzer, a client generator, and the linter for their scripts.
install_python() {
  local installed=$tools/python/requirements.txt
  cmp -s lab/requirements.txt "$installed" && return
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    ! python3 -m venv --clear "$tools/python"; then
    conda_install python 'python=3.12' pip || fail "Could not install Python. Install version 3.11 or later yourself."
  fi
  "$tools/python/bin/python" -m pip install --quiet --requirement lab/requirements.txt
  link "$tools/python/bin" aiosmtpd ruff schemathesis sushy-emulator
  cp lab/requirements.txt "$installed"
}

install_chromium() {
  if have chromium-headless-shell || have chromium; then return; fi
  install_playwright
  if [ "$(id -u)" != 0 ] || ! have apt-get; then
    (cd playwright && npx playwright install chromium)
    (cd playwright && node -e 'require("@playwright/test").chromium.launch().then((browser) => browser.close())') ||
      fail "Chromium does not start. For its libraries, run: cd playwright && sudo npx playwright install-deps chromium"
  elif grep -qx ID=debian /etc/os-release; then
    say "Installing Debian's Chromium"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium-headless-shell fonts-liberation
  else
    # Ubuntu's package only points to a snap, which does not run in a container.
    (cd playwright && npx playwright install --with-deps chromium)
  fi
}

# What `dev --real-node` runs, and the clients that its tests use. A busybox must be static to work as an image.
install_node() {
  local packages=()
  [ ! -x "$tools/kubernetes/bin/kubelet" ] || link "$tools/kubernetes/bin" kubelet
  have containerd ctr runc || packages+=(containerd runc)
  [ -x /usr/lib/cni/bridge ] || [ -x /opt/cni/bin/bridge ] || packages+=(containernetworking-plugins)
  { have busybox && ! ldd "$(command -v busybox)" >/dev/null 2>&1; } || packages+=(busybox-static)
  have ssh || packages+=(openssh-client)
  have rsync || packages+=(rsync)
  have curl || packages+=(curl)
  [ "${#packages[@]}" = 0 ] && return
  apt_install "${packages[@]}" || say "A real node needs root on Linux, and: ${packages[*]}"
}

# The real node's Slurm image. It is built again when its recipe changes, from the Debian mirror that apt uses.
install_slurm() {
  local image=$tools/bin/slurm-image.tar built=$tools/slurm-recipe recipe mirror
  recipe=$(cat deploy/slurm/packages deploy/slurm/debootstrap.sh | cksum)
  [ -f "$image" ] && grep -qsx "$recipe" "$built" && return
  if [ "$(id -u)" != 0 ] || ! { have debootstrap dpkg-deb || apt_install debootstrap debian-archive-keyring; }; then
    say "The real node's Slurm image needs root on Linux, debootstrap and dpkg."
    return
  fi
  say "Building the Slurm image from Debian's packages"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
  deploy/slurm/debootstrap.sh "$image" berth.invalid/slurm:1 "$mirror" || fail "Could not build the Slurm image."
  echo "$recipe" >"$built"
}

# OpenSM on a simulated subnet, for the tests of partitions.
install_infiniband() {
  PATH=$PATH:/usr/sbin have opensm ibsim ibsim-run ibnetdiscover smpquery && return
  apt_install opensm ibsim-utils infiniband-diags ||
    say "The tests on OpenSM need Linux, and: opensm ibsim-utils infiniband-diags"
}

# A registry and cosign, for the tests of signed images.
install_registry() {
  if ! have cosign && conda_install cosign 'cosign=3'; then link "$tools/cosign/bin" cosign; fi
  have docker-registry || apt_unpack docker-registry usr/bin docker-registry || true
  have cosign docker-registry || say "The tests of signed images need cosign 3 and docker-registry."
}

# The benchmark's load generator.
install_wrk() {
  have wrk && return
  conda_install wrk wrk || fail "Could not install wrk."
  link "$tools/wrk/bin" wrk
}

install_helm() {
  [ -x "$tools/bin/helm" ] && return
  conda_install helm 'kubernetes-helm=4' || fail "Could not install Helm 4."
  link "$tools/helm/bin" helm
}

# What checks the dependencies, the release workflow and the compose file.
install_checkers() {
  have cargo-deny cargo-machete actionlint docker-compose && return
  conda_install checkers cargo-deny cargo-machete actionlint docker-compose ||
    fail "Could not install cargo-deny, cargo-machete, actionlint and docker-compose."
  link "$tools/checkers/bin" cargo-deny cargo-machete actionlint docker-compose
}

# What an operator runs beside Berth, for the tests of deploy/.
install_neighbours() {
  have prometheus promtool || apt_unpack prometheus usr/bin prometheus promtool || true
  have pgbouncer || { apt_install libc-ares2 libevent-2.1-7 && apt_unpack pgbouncer usr/sbin pgbouncer; } || true
  have dpkg-shlibdeps systemd-analyze || apt_install dpkg-dev systemd || true
  have promtool pgbouncer dpkg-shlibdeps systemd-analyze || say "The tests of deploy/ need Prometheus, PgBouncer, dpkg-dev and systemd."
}

has_font() {
  [ -n "$(find /usr/share/fonts /usr/local/share/fonts ~/.fonts ~/.local/share/fonts -name "$1" 2>/dev/null)" ]
}

# For invoices in scripts that the built-in font lacks. macOS has its own.
install_fonts() {
  [ "$(uname -s)" = Linux ] || return 0
  has_font 'NotoSansCJK*' && has_font 'NotoSansThai*' && return
  apt_install fonts-noto-core fonts-noto-cjk ||
    say "For invoices in Chinese, Japanese, Korean, Indic scripts or Thai, install the Noto fonts."
}

# Go fetches the version that go.mod names by itself, from 1.21 on.
install_go() {
  have go && [ "$(go env GOVERSION | cut -d. -f2 | tr -dc 0-9)" -ge 21 ] && return
  conda_install go go-nocgo || fail "Could not install Go. Install version 1.21 or later yourself."
  link "$tools/go/bin" go
}

# The provider's tests need write-only attributes, which OpenTofu has from 1.11 on.
install_tofu() {
  [ -x "$tools/bin/tofu" ] && [ -x "$tools/bin/golangci-lint" ] && return
  conda_install tofu 'opentofu=1.11' 'golangci-lint=2.12' || fail "Could not install OpenTofu and golangci-lint."
  link "$tools/tofu/bin" tofu golangci-lint
}

install_poppler() {
  if have pdftotext || apt_install poppler-utils; then return; fi
  conda_install poppler poppler || fail "Could not install Poppler. Install pdftotext yourself."
  link "$tools/poppler/bin" pdftotext
}

# It knows FOCUS 1.2 only on Python 3.12, and finds its list of currencies only from its own directory.
install_focus() {
  local package=focus-validator==2.2.1 program=$tools/bin/focus-validator
  grep -qsF "$package" "$program" && return
  conda_install focus 'python=3.12' pip || fail "Could not install Python 3.12 for focus-validator."
  # The newest pyarrow refuses the NumPy 1 that the validator needs.
  "$tools/focus/bin/python" -m pip install --quiet "$package" 'pyarrow==21.*'
  printf '#!/usr/bin/env bash\n# %s\ncd %q && exec %q "$@"\n' "$package" \
    "$tools/focus/lib/python3.12/site-packages" "$tools/focus/bin/focus-validator" >"$program"
  chmod +x "$program"
}

have cargo rustc || fail "Berth needs Rust 1.95 or later, and cargo is not on PATH."
for part; do
  case $part in
    postgres) install_postgres ;;
    kubernetes) install_kubernetes ;;
    wasm) install_wasm ;;
    linters) install_linters ;;
    playwright) install_playwright ;;
    provider) install_provider ;;
    python) install_python ;;
    chromium) install_chromium ;;
    node) install_node ;;
    wrk) install_wrk ;;
    slurm) install_slurm ;;
    infiniband) install_infiniband ;;
    registry) install_registry ;;
    helm) install_helm ;;
    checkers) install_checkers ;;
    neighbours) install_neighbours ;;
    fonts) install_fonts ;;
    go) install_go ;;
    tofu) install_tofu ;;
    poppler) install_poppler ;;
    focus) install_focus ;;
    *) fail "Unknown part '$part'. The parts are postgres, kubernetes, wasm, linters, playwright, provider, python, chromium, node, wrk, infiniband, slurm, registry, helm, checkers, neighbours, fonts, go, tofu, poppler and focus." ;;
  esac
done
