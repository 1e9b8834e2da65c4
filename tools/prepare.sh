# Sourced by tools/run and tools/test. Installs what a fresh machine lacks, and says so on stderr,
# since stdout may belong to an MCP client.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

has() { command -v "$1" >/dev/null 2>&1; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# install_package WHAT APT_NAME DNF_NAME PACMAN_NAME BREW_ARGUMENTS...
install_package() {
  echo "sakshi: $1 was not found, so it is being installed." >&2
  if has apt-get; then
    as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2"
  elif has dnf; then
    as_root dnf install -y "$3"
  elif has pacman; then
    as_root pacman -S --needed --noconfirm "$4"
  elif has brew && [ $# -gt 4 ]; then
    brew install "${@:5}"
  else
    false
  fi >&2 </dev/null || {
    echo "sakshi: that did not work. Install $1 yourself, and run this again." >&2
    exit 1
  }
}

need_toolchain() {
  has cargo || PATH="$HOME/.cargo/bin:$PATH"
  has cargo || { echo "sakshi: Rust was not found. Install it from https://rustup.rs, and run this again." >&2; exit 1; }
  has cc || install_package "a C compiler" build-essential gcc base-devel
  has pkg-config || install_package pkg-config pkg-config pkgconf-pkg-config pkgconf pkgconf
  pkg-config --atleast-version=3 openssl || install_package "OpenSSL 3" libssl-dev openssl-devel openssl openssl@3
}

need_browser() {
  local name
  for name in "${SAKSHI_BROWSER:-}" "${CHROME:-}" chrome google-chrome-stable chromium chromium-browser \
    microsoft-edge microsoft-edge-stable /opt/google/chrome/chrome \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" \
    "/Applications/Chromium.app/Contents/MacOS/Chromium" \
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge"; do
    [ -n "$name" ] && has "$name" && return
  done
  install_package "a browser (Chrome, Chromium or Edge)" chromium chromium chromium --cask google-chrome
}
