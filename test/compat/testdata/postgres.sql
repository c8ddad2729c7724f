CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
CREATE TYPE mood AS ENUM ('sad', 'so,so', 'happy');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(8, 2);
CREATE TABLE numbers (id int PRIMARY KEY, b boolean, s smallint, i int, l bigint, o oid, r real, d double precision,
  n numeric(10, 3), v numeric, z numeric(5), m money, p price, b1 bit(1), b9 bit(9), vb varbit(12));
INSERT INTO numbers VALUES
  (1, true, -32768, 2147483647, -9223372036854775808, 4294967295, 1.5, 1e10, -12.345, 120.500, 7, 12.34, 0.5, '1', '100000001', '101'),
  (2, false, 0, 0, 0, 0, 1e-4, 0.1, 0, 1000, -128, -0.01, 1, '0', '000000000', '100000000000'),
  (3, NULL, NULL, NULL, NULL, NULL, 'NaN', '-Infinity', 'NaN', 'Infinity', NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE times (id int PRIMARY KEY, d date, t0 time(0), t3 time(3), t time, tz timetz, ts0 timestamp(0), ts3 timestamp(3), ts timestamp,
  z0 timestamptz(0), z timestamptz, i interval);
INSERT INTO times VALUES
  (1, '2024-02-29', '13:14:15', '13:14:15.12', '13:14:15.123456', '13:14:15.12+09', '2024-02-29 13:14:15', '2024-02-29 13:14:15.12',
    '2024-02-29 13:14:15.123456', '2024-02-29 13:14:15+09', '2024-02-29 13:14:15.12+09', '1 year 2 mons 3 days 04:05:06.5'),
  (2, '1969-12-31', '00:00', '00:00', '23:59:59.999999', '00:00+00', '1969-12-31 23:59:59', '1900-01-01', '1969-12-31 23:59:59.999999',
    '1969-12-31 23:59:59+00', '2000-01-01+00', '-1 day -00:00:01.25'),
  (4, '-infinity', NULL, NULL, '24:00', NULL, '-infinity', NULL, 'infinity', '-infinity', NULL, '25 hours'),
  (3, 'infinity', NULL, NULL, NULL, NULL, 'infinity', NULL, '-infinity', NULL, 'infinity', '0');
CREATE TABLE texts (id int PRIMARY KEY, c char(4), v varchar(20), t text, ci citext, by bytea, j json, jb jsonb, x xml, u uuid, e mood, h hstore,
  lt ltree, tv tsvector, ip inet, ci2 cidr, mac macaddr, ir int4range, tr tsrange, pt point, pr pair, bx box,
  ia int[], ta text[], na numeric(4, 1)[], da date[], ua uuid[], ea mood[], ma money[], ba bytea[]);
INSERT INTO texts VALUES
  (1, 'a', '日本語 "q" \', E'line\nbreak\t\x01😀', 'Case', '\x00fffe3f', '{"a": 1.0}', '{"b": [1, null]}', '<a/>', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
    'so,so', 'k=>v', 'a.b', 'a:1', '10.0.0.1', '10.0.0.0/8', '08:00:2b:01:02:03', '[1,5)', '[2020-01-01,2020-01-02)', '(1.5,2)', '(1,x)', '(1,1),(0,0)',
    '{1,NULL}', '{a,"b c"}', '{1.5}', '{2020-01-01}', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', '{sad}', '{1.00}', '{"\\x01"}');
INSERT INTO texts (id) VALUES (2);
CREATE TABLE shapes (id int PRIMARY KEY, li line, ls lseg, op path, cp path, pg polygon, ci circle, ch "char", nm name, mr int4multirange, ln pg_lsn, ia inet[], ra int4range[], tq tsquery);
INSERT INTO shapes VALUES (1, '{1,2,3}', '[(0,0),(1,1)]', '[(0,0),(1,1),(2,0)]', '((0,0),(1,1),(2,0))', '((0,0),(1,1),(2,0))', '<(1,2),3>', 'c', 'n', '{[1,2)}', '0/1',
  '{10.0.0.1}', '{"[1,2)"}', 'a');
CREATE TABLE customers (id serial PRIMARY KEY, name varchar(30) NOT NULL, email text DEFAULT 'none', secret text, score int NOT NULL DEFAULT 5,
  since timestamp NOT NULL DEFAULT now(), big text);
ALTER TABLE customers ALTER big SET STORAGE EXTERNAL;
INSERT INTO customers VALUES (1, '山田 太郎', NULL, 'hunter2', 1, '2020-01-01', repeat('x', 2100)), (2, 'Ada', 'ada@example.com', NULL, 2, '2020-01-02', NULL);
CREATE TABLE lines (region text, n int, note text, PRIMARY KEY (n, region));
ALTER TABLE lines REPLICA IDENTITY FULL;
INSERT INTO lines VALUES ('north', 1, 'a');
CREATE TABLE loose (a int, b text);
ALTER TABLE loose REPLICA IDENTITY FULL;
CREATE TABLE zz_end (id int PRIMARY KEY);
INSERT INTO zz_end VALUES (1);
-- stream
INSERT INTO numbers SELECT id + 10, b, s, i, l, o, r, d, n, v, z, m, p, b1, b9, vb FROM numbers ORDER BY id;
-- then
INSERT INTO times SELECT id + 10, d, t0, t3, t, tz, ts0, ts3, ts, z0, z, i FROM times ORDER BY id;
-- then
INSERT INTO texts SELECT id + 10, c, v, t, ci, by, j, jb, x, u, e, h, lt, tv, ip, ci2, mac, ir, tr, pt, pr, bx, ia, ta, na, da, ua, ea, ma, ba FROM texts ORDER BY id;
-- then
UPDATE customers SET score = 9 WHERE id = 1; UPDATE customers SET id = 3 WHERE id = 2; UPDATE lines SET note = 'b'; UPDATE lines SET note = 'b';
-- then
DELETE FROM customers WHERE id = 3; DELETE FROM lines; INSERT INTO loose VALUES (1, 'x'); UPDATE loose SET a = 2; DELETE FROM loose;
-- then
-- Debezium looks a default up when the first row comes, and a commit is streamed before it can be seen. So the row comes in a later one.
ALTER TABLE lines ADD extra int DEFAULT 4;
-- then
INSERT INTO lines VALUES ('south', 2, NULL, NULL);
-- then
TRUNCATE lines;
-- then
INSERT INTO zz_end VALUES (2);
