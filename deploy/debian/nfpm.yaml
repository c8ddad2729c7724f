name: rowrelay
arch: ${ARCH}
version: ${DEB_VERSION}
version_schema: none
section: database
maintainer: The rowrelay project
description: Mirrors MySQL and PostgreSQL tables into other databases, HTTP endpoints and Kafka
depends: [ca-certificates, passwd]
contents:
  - {src: "dist/rowrelay-linux-${ARCH}", dst: /usr/bin/rowrelay, expand: true}
  - {src: deploy/debian/rowrelay.service, dst: /lib/systemd/system/rowrelay.service}
  - {src: deploy/debian/rowrelay.yaml, dst: /etc/rowrelay/rowrelay.yaml, type: config|noreplace}
  - {src: deploy/debian/environment, dst: /etc/rowrelay/environment, type: config|noreplace, file_info: {mode: 0600}}
  - {src: dist/completion.bash, dst: /usr/share/bash-completion/completions/rowrelay}
  - {src: README.md, dst: /usr/share/doc/rowrelay/README.md}
  - {src: docs, dst: /usr/share/doc/rowrelay/docs, type: tree}
scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
