#!/usr/bin/env bash
# fetch_data.sh URL SHA256 FOLDER: unpacks a tar archive as FOLDER, once, however many processes ask at the same time.
# curl heeds https_proxy, http_proxy and no_proxy. FOLDER appears whole or not at all.
set -euo pipefail
if (($# != 3)); then
  echo "usage: fetch_data.sh URL SHA256 FOLDER" >&2
  exit 1
fi
url=$1 checksum=${2,,} folder=${3%/}

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
if [[ -e $folder ]]; then
  [[ $(cat "$folder/.sha256" 2>/dev/null) != "$checksum" ]] || exit 0
  echo "$folder exists, and did not come from an archive with that checksum. Remove it, or name another folder." >&2
  exit 1
fi

trap 'rm -rf "$folder.download" "$folder.part"' EXIT
curl --fail --location --silent --show-error --retry 3 --output "$folder.download" --url "$url"
actual=$(sha256sum <"$folder.download")
if [[ ${actual%% *} != "$checksum" ]]; then
  echo "$url has the SHA-256 ${actual%% *}, not $checksum." >&2
  exit 1
fi
rm -rf "$folder.part"
mkdir "$folder.part"
tar --extract --no-same-owner --file "$folder.download" --directory "$folder.part"
echo "$checksum" >"$folder.part/.sha256"
mv "$folder.part" "$folder"
