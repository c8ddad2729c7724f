# After a change, run "systemctl restart rowrelay". All keys: /usr/share/doc/rowrelay/docs/reference.md
# Anyone can read this file, so put passwords in /etc/rowrelay/environment.
data_dir: /var/lib/rowrelay/data
listen: 127.0.0.1:8083
# Settings that come over the API (connectors, or "rowrelay apply" with another file) may refer only to these variables.
# allowed_variables: ["SHOP_*"]
# pipelines:
#   - name: shop
#     source:
#       url: mysql://cdc:${SHOP_PASSWORD}@db1/shop
#     targets:
#       - {name: reporting, url: "postgres://app:${REPORTING_PASSWORD}@db2/shop"}
