#!/bin/bash
# Packs a binary as an archive, and for Linux as a Debian package. `make dist` runs it in the repository's root.
#
#   pack.sh BINARY OS/ARCH VERSION DIR
set -euo pipefail
umask 022

binary=$1 os=${2%/*} arch=${2#*/} version=${3#v} out=$4
stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
mkdir -p "$out"

# So that one commit always packs to the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --no-show-signature --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# notices prints the licences of what the binary links and embeds.
notices() {
	local name dir
	{
		echo "Go $(go env GOROOT)"
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/halite
	} | LC_ALL=C sort -u | while read -r name dir; do
		printf '\n======== %s\n\n' "$name"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' -print0 |
			LC_ALL=C sort -z | xargs -0r cat
	done
	printf '\n======== The web UI\n\n'
	cat web/static/app/assets/licenses.txt
}

name=halite_${version}_${os}_$arch
tree=$stage/$name
install -D -m 755 "$binary" "$tree/halite"
mkdir "$tree/grafana"
cp -R LICENSE README.md CHANGELOG.md SECURITY.md docs cli/completions "$tree"
cp -R grafana/provisioning "$tree/grafana"
install -D -m 644 grafana/alerts/rules.yaml "$tree/grafana/alerts/rules.yaml"
notices > "$tree/THIRD-PARTY-NOTICES"
chmod -R u+w,go=u-w "$tree"
tar -C "$stage" --sort name --owner 0 --group 0 --numeric-owner --mtime "@$SOURCE_DATE_EPOCH" -czf "$out/$name.tar.gz" "$name"

[[ $os == linux ]] || exit 0

root=$stage/debian
put() { install -D -m "$1" "$2" "$root/$3"; }
put 755 "$binary" usr/bin/halite
put 644 packaging/debian/halite.service lib/systemd/system/halite.service
put 644 packaging/debian/halite.yaml etc/halite/halite.yaml
put 644 cli/completions/halite.bash usr/share/bash-completion/completions/halite
put 644 cli/completions/halite.zsh usr/share/zsh/vendor-completions/_halite
put 644 cli/completions/halite.fish usr/share/fish/vendor_completions.d/halite.fish
put 644 LICENSE usr/share/doc/halite/copyright
cp -R "$tree"/{README.md,CHANGELOG.md,SECURITY.md,THIRD-PARTY-NOTICES,docs,grafana} "$root/usr/share/doc/halite"
size=$(du -sk --apparent-size "$root" | cut -f1)
for script in postinst prerm postrm; do
	put 755 "packaging/debian/$script" "DEBIAN/$script"
done
echo /etc/halite/halite.yaml > "$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum > DEBIAN/md5sums)

# For dpkg, ~ comes before a release and + after it, and a hyphen would begin a revision.
debian_version=$(sed -E 's/^([0-9.]+)-(alpha|beta|rc)/\1~\2/; s/-/+/g' <<<"$version")
sed "s/@VERSION@/$debian_version/; s/@ARCH@/$arch/; s/@SIZE@/$size/" packaging/debian/control > "$root/DEBIAN/control"
# With xz, it would take half a minute.
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/halite_${version}_$arch.deb"
