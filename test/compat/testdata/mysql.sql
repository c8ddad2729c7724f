SET sql_mode = '';
CREATE TABLE numbers (id int PRIMARY KEY, bo boolean, t tinyint, tu tinyint unsigned, s smallint, su smallint unsigned, m mediumint, mu mediumint unsigned,
  i int, iu int unsigned, l bigint, lu bigint unsigned, f float, fs float(7, 2), d double, n decimal(10, 3), z decimal(5), b1 bit(1), b9 bit(9), y year);
INSERT INTO numbers VALUES
  (1, true, -128, 255, -32768, 65535, -8388608, 16777215, -2147483648, 4294967295, -9223372036854775808, 18446744073709551615, 1.5, 2.25, 1e10, -12.345, 7, 1, 257, 2024),
  (2, false, 0, 0, 0, 0, 0, 0, 0, 0, 0, 5, 0.25, 0, 0.1, 0, -128, 0, 0, 1901);
INSERT INTO numbers (id) VALUES (3);
CREATE TABLE times (id int PRIMARY KEY, d date, t time, t6 time(6), dt datetime, dt3 datetime(3), dt6 datetime(6), z timestamp NULL, z6 timestamp(6) NULL,
  must date NOT NULL, usual datetime NOT NULL DEFAULT '2001-02-03 04:05:06');
INSERT INTO times VALUES
  (1, '2024-02-29', '13:14:15', '13:14:15.123456', '2024-02-29 13:14:15', '2024-02-29 13:14:15.12', '2024-02-29 13:14:15.123456', '2024-02-29 13:14:15',
    '2024-02-29 13:14:15.12', '1969-12-31', '1969-12-31 23:59:59'),
  (2, '0000-00-00', '00:00:00', '23:59:59.999999', '0000-00-00', NULL, '0050-01-01', '0000-00-00', NULL, '0000-00-00', '0000-00-00');
CREATE TABLE texts (id int PRIMARY KEY, c char(4), v varchar(20), t text, sj varchar(10) CHARACTER SET sjis, la varchar(10) CHARACTER SET latin1,
  bi binary(4), vb varbinary(8), bl blob, j json, e enum('sad', 'so,so'), s set('a', 'b'), pt point, g geometry);
INSERT INTO texts VALUES (1, 'a', '日本語 "q" \\', 'line\nbreak\t😀', '表', 'é', 0x01, 0x00fffe3f, 0xff, '{"a": 1.5, "b": [1, null, "x y"]}', 'so,so', 'a,b',
  POINT(1.5, 2), ST_GeomFromText('LINESTRING(0 0,1 1)', 3857));
INSERT INTO texts (id) VALUES (2);
CREATE TABLE customers (id int AUTO_INCREMENT PRIMARY KEY, name varchar(30) NOT NULL, email varchar(40) DEFAULT 'none', secret text, score int NOT NULL DEFAULT 5,
  since datetime NOT NULL DEFAULT CURRENT_TIMESTAMP);
INSERT INTO customers VALUES (1, '山田 太郎', NULL, 'hunter2', 1, '2020-01-01'), (2, 'Ada', 'ada@example.com', NULL, 2, '2020-01-02');
CREATE TABLE `lines` (region varchar(10), n int, note text, PRIMARY KEY (n, region));
INSERT INTO `lines` VALUES ('north', 1, 'a');
CREATE TABLE loose (a int, b text);
CREATE TABLE zz_end (id int PRIMARY KEY);
INSERT INTO zz_end VALUES (1);
-- stream
INSERT INTO numbers SELECT id + 10, bo, t, tu, s, su, m, mu, i, iu, l, lu, f, fs, d, n, z, b1, b9, y FROM numbers ORDER BY id;
-- then
SET sql_mode = ''; INSERT INTO times SELECT id + 10, d, t, t6, dt, dt3, dt6, z, z6, must, usual FROM times ORDER BY id;
-- then
INSERT INTO texts SELECT id + 10, c, v, t, sj, la, bi, vb, bl, j, e, s, pt, g FROM texts ORDER BY id;
-- then
BEGIN; UPDATE customers SET score = 9 WHERE id = 1; UPDATE customers SET id = 3 WHERE id = 2; UPDATE `lines` SET note = 'b'; COMMIT;
-- then
BEGIN; DELETE FROM customers WHERE id = 3; DELETE FROM `lines`; INSERT INTO loose VALUES (1, 'x'); UPDATE loose SET a = 2; DELETE FROM loose; COMMIT;
-- then
ALTER TABLE `lines` ADD extra int DEFAULT 4; INSERT INTO `lines` VALUES ('south', 2, NULL, NULL);
-- then
TRUNCATE `lines`;
-- then
CREATE TABLE later (id bigint unsigned PRIMARY KEY, ok boolean, at timestamp(3) NULL); INSERT INTO later VALUES (1, true, NULL);
-- then
RENAME TABLE later TO latest; DROP TABLE latest;
-- then
INSERT INTO zz_end VALUES (2);
