# Three nodes that mirror MySQL into PostgreSQL. Run these, then open http://localhost:8083 and enter ROWRELAY_TOKEN:
#   export ROWRELAY_TOKEN=$(openssl rand -hex 16) ROWRELAY_SECRET=$(openssl rand -hex 32) DB_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
name: rowrelay

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  command: [run, --config, /etc/rowrelay.yaml]
  restart: unless-stopped
  configs: [{source: rowrelay, target: /etc/rowrelay.yaml}]
  environment:
    ROWRELAY_TOKEN: ${ROWRELAY_TOKEN:?set it to the token for the console}
    ROWRELAY_SECRET: ${ROWRELAY_SECRET:?set it to a long random secret}
    DB_PASSWORD: &password ${DB_PASSWORD:?set it to a password for both databases}

services:
  a: {<<: *node, hostname: a, ports: ["127.0.0.1:8083:8083"], volumes: ["data-a:/var/lib/rowrelay"]}
  b: {<<: *node, hostname: b, ports: ["127.0.0.1:8084:8083"], volumes: ["data-b:/var/lib/rowrelay"]}
  c: {<<: *node, hostname: c, ports: ["127.0.0.1:8085:8083"], volumes: ["data-c:/var/lib/rowrelay"]}
  mysql:
    image: mysql:8.4
    environment: {MYSQL_DATABASE: shop, MYSQL_ROOT_PASSWORD: *password}
    configs: [{source: shop, target: /docker-entrypoint-initdb.d/shop.sql}]
    volumes: ["mysql:/var/lib/mysql"]
  postgres:
    image: postgres:17
    environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD: *password}
    volumes: ["postgres:/var/lib/postgresql/data"]

configs:
  rowrelay:
    content: |
      data_dir: /var/lib/rowrelay/data
      listen: 0.0.0.0:8083
      cluster:
        peers: {a: "a:7300", b: "b:7300", c: "c:7300"}
        secret: $${ROWRELAY_SECRET}
      pipelines:
        - name: shop
          source: {url: "mysql://root:$${DB_PASSWORD}@mysql/shop"}
          targets: [{url: "postgres://postgres:$${DB_PASSWORD}@postgres/shop"}]
  shop:
    content: |
      CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, item varchar(40), total decimal(10, 2));
      INSERT INTO orders (item, total) VALUES ('kettle', 24.90);

volumes: {data-a: {}, data-b: {}, data-c: {}, mysql: {}, postgres: {}}
