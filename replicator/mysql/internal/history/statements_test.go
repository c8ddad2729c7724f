package history

import (
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/testenv"
)

// A line may start with "mysql:" or "mariadb:", and then with "stale:" if its
// table must be copied again. All others must pass by streaming. A line that is indented further continues the one before it.
var scripts = map[string]string{
	"types": `
		CREATE TABLE t (id INTEGER PRIMARY KEY, a BOOL, b INT1 UNSIGNED, c MIDDLEINT(4) ZEROFILL, d INT8(7), e NUMERIC, f DEC(7),
			g FIXED(9,3) UNSIGNED, h REAL, i FLOAT(30), j FLOAT(9), k DOUBLE PRECISION(8,2), l FLOAT4, m BIT, n YEAR, o TIME(0),
			p DATETIME(6), q JSON, r TINYINT(1) UNSIGNED, s SMALLINT SIGNED)
		INSERT INTO t (id) VALUES (1)
		ALTER TABLE t ADD (aa CHAR, ab NCHAR(3), ac NATIONAL VARCHAR(4) BINARY, ad CHAR(2) ASCII, ae CHAR(2) UNICODE, af CHAR(3) BYTE,
			ag VARCHAR(3) CHARSET binary, ah TEXT(70), ai BLOB(70000), aj LONG, ak LONG VARBINARY, al TINYTEXT CHARACTER SET binary,
			am CHARACTER VARYING(2) COLLATE latin2_bin, an CHAR(0), ao NVARCHAR(2), ap TEXT CHARSET utf8 COLLATE utf8_bin, aq BINARY)
		ALTER TABLE t ADD ba POINT, ADD bb GEOMETRYCOLLECTION, ADD point MULTIPOLYGON, ADD bd INT INVISIBLE DEFAULT 3,
			ADD be INT CHECK (be > 0 AND be <> 7), ADD ilike INT COMMENT 'DEFAULT 5, x'
		mysql: ALTER TABLE t ADD ca GEOMETRY SRID 4326, ADD cb INT COLUMN_FORMAT FIXED STORAGE DISK, ALTER bd SET VISIBLE
		mariadb: ALTER ONLINE TABLE t WAIT 60 ADD IF NOT EXISTS ca UUID, ADD cb INET6, ADD cc TEXT COMPRESSED,
			ADD IF NOT EXISTS a TEXT, DROP IF EXISTS nothing, ADD cd CHAR(2) COLLATE uca1400_ai_ci
		stale: ALTER TABLE t ADD da SERIAL
		SET sql_mode = 'REAL_AS_FLOAT'; ALTER TABLE t ADD db REAL; SET sql_mode = DEFAULT
		INSERT INTO t (id) VALUES (2)`,
	"defaults": `
		CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)
		ALTER TABLE t ADD a INT DEFAULT '007', ADD b BIGINT UNSIGNED DEFAULT 18446744073709551615, ADD c DECIMAL(6,2) DEFAULT -.005,
			ADD d DECIMAL(65,0) DEFAULT 11111111111111111111111111111111111111111111111111111111111111111,
			ADD e INT(5) ZEROFILL DEFAULT 2.5, ADD f BOOL DEFAULT TRUE, ADD g FLOAT DEFAULT 0.1, ADD h DOUBLE DEFAULT -1e300,
			ADD i DOUBLE(6,2) DEFAULT 1.239
		ALTER TABLE t ADD j CHAR(6) DEFAULT 'a ' "b  ", ADD k VARCHAR(9) DEFAULT 'x\\\n\%''',
			ADD l VARCHAR(4) CHARSET latin1 DEFAULT 'ñ€', ADD m CHAR(3) CHARSET utf16 DEFAULT 'é', ADD n VARCHAR(4) DEFAULT 1.50,
			ADD o BINARY(4) DEFAULT 0xA1, ADD p VARBINARY(4) DEFAULT 'a\0é', ADD q BIT(10) DEFAULT b'1000000001',
			ADD r BIT(3) DEFAULT 5, ADD s VARCHAR(3) DEFAULT _latin1 x'E9', ADD u CHAR(2) DEFAULT N'ü', ADD v CHAR(4) DEFAULT 'NULL'
		ALTER TABLE t ADD w ENUM('x ', 'it''s', 'b\\', '') DEFAULT 'IT''S', ADD x SET('p', 'q', 'r') DEFAULT 'r,p',
			ADD y SET('p') DEFAULT '', ADD z ENUM('é', x'61') CHARSET latin1 DEFAULT 'é'
		ALTER TABLE t ADD aa DATE DEFAULT '2024-2-9', ADD ab TIME(2) DEFAULT '-100:02:03.5', ADD ac DATETIME(3) DEFAULT '2024-02-29',
			ADD ad YEAR DEFAULT 2155, ADD ae YEAR DEFAULT 0
		SET time_zone = '-03:30'; ALTER TABLE t ADD af TIMESTAMP(1) NULL DEFAULT '2020-12-31 23:00:00.5'
		ALTER TABLE t ADD ag DATETIME(6) NOT NULL DEFAULT NOW(6),
			ADD ah TIMESTAMP(3) NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), ADD ai DATETIME DEFAULT LOCALTIME
		SET time_zone = SYSTEM; ALTER TABLE t ADD aj DATETIME DEFAULT CURRENT_TIMESTAMP, ALGORITHM = COPY
		ALTER TABLE t ADD ak DATETIME DEFAULT NOW()
		SET sql_mode = ''; ALTER TABLE t ADD ba INT NOT NULL, ADD bb DECIMAL(4,2) NOT NULL, ADD bc FLOAT NOT NULL,
			ADD bd TEXT NOT NULL, ADD be BINARY(2) NOT NULL, ADD bf ENUM('a', 'b') NOT NULL, ADD bg SET('a') NOT NULL,
			ADD bh DATE NOT NULL, ADD bi TIME(1) NOT NULL, ADD bj DATETIME(2) NOT NULL, ADD bk YEAR NOT NULL, ADD bl BIT(9) NOT NULL,
			ADD bm TIMESTAMP NOT NULL, ADD bn DATETIME DEFAULT 0
		ALTER TABLE t ALTER a SET DEFAULT 8, ALTER COLUMN b DROP DEFAULT, ALTER w SET DEFAULT 'x'
		mysql: stale: ALTER TABLE t ADD ca JSON NOT NULL
		stale: ALTER TABLE t ADD cb INT DEFAULT (id + 2)
		stale: ALTER TABLE t ADD cc INT AS (id * 2) STORED
		mariadb: stale: ALTER TABLE t ADD cd VARCHAR(40) DEFAULT uuid(), ADD ce INT AS (id) PERSISTENT
		mariadb: ALTER TABLE t ADD cf TEXT DEFAULT ('abc')`,
	"old timestamps": `
		SET explicit_defaults_for_timestamp = OFF, sql_mode = ''; CREATE TABLE t (id INT); INSERT INTO t VALUES (1)
		ALTER TABLE t ADD a TIMESTAMP(2), ADD b TIMESTAMP, ADD c TIMESTAMP NULL
		ALTER TABLE t ADD d TIMESTAMP ON UPDATE NOW() FIRST
		stale: ALTER TABLE t MODIFY c TIMESTAMP`,
	"retypes": `
		CREATE TABLE t (id INT PRIMARY KEY, a TINYINT UNSIGNED, b DECIMAL(4,1), c VARCHAR(5) CHARSET utf8mb3, d ENUM('a', 'b'),
			e DATETIME, f CHAR(3), g BINARY(2), h INT, i FLOAT)
		INSERT INTO t VALUES (1, 255, 1.5, 'é ', 'b', '2020-01-01', 'x', 'y', NULL, 0.1)
		ALTER TABLE t MODIFY a SMALLINT, MODIFY b DECIMAL(6,3), CHANGE c cc TEXT, MODIFY d ENUM('a', 'b', 'c') NOT NULL,
			MODIFY e DATETIME(2), MODIFY f VARCHAR(3)
		ALTER TABLE t CHANGE a b SMALLINT AFTER i, CHANGE b a DECIMAL(6,3) FIRST, DROP f, ADD f INT DEFAULT 1 AFTER b, RENAME COLUMN e TO E
		stale: ALTER TABLE t MODIFY d ENUM('b', 'a')
		stale: ALTER TABLE t MODIFY g BINARY(3)
		stale: ALTER TABLE t MODIFY i DOUBLE
		stale: ALTER TABLE t MODIFY a DECIMAL(6,1)
		stale: SET sql_mode = ''; ALTER TABLE t MODIFY h INT NOT NULL; SET sql_mode = DEFAULT
		stale: ALTER TABLE t MODIFY h INT AUTO_INCREMENT UNIQUE
		ALTER TABLE t MODIFY h BIGINT AUTO_INCREMENT, ENGINE = MyISAM COMMENT 'x', FORCE
		ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin
		stale: ALTER TABLE t CONVERT TO CHARSET latin1
		ALTER TABLE t ADD j VARCHAR(3) DEFAULT 'é', DEFAULT CHARSET = latin2
		stale: ALTER TABLE t CONVERT TO CHARSET utf8mb4
		stale: ALTER TABLE t CONVERT TO CHARSET latin1
		SET sql_mode = STRICT_ALL_TABLES; ALTER TABLE t CONVERT TO CHARSET utf8mb4`,
	"casts": `
		SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, a INT, b BIGINT, c ENUM('2', '1', '', 'é'), d SET('x', 'y', 'z'),
			e VARCHAR(3) CHARSET latin1, f TEXT CHARSET latin1)
		INSERT INTO t VALUES (1, -2147483648, 7, '1', 'x,z', x'81E980', 'ü'), (2, NULL, 0, 'invalid', '', '', NULL),
			(3, 0, 1, '', 'y', 'a ', ''), (4, 1, 1, 'é', NULL, NULL, '€')
		ALTER TABLE t ADD g INT DEFAULT 300, ADD h ENUM('p', 'q') DEFAULT 'q', ADD i CHAR(1) CHARSET latin1 DEFAULT 'ñ'
		ALTER TABLE t MODIFY a DECIMAL(12,2)
		SET sql_mode = STRICT_ALL_TABLES; ALTER TABLE t MODIFY c ENUM('é', 'new', '', '1', '2'), MODIFY d SET('z', 'w', 'y', 'x'),
			MODIFY h ENUM('q', 'p')
		SET sql_mode = ''; ALTER TABLE t MODIFY e VARCHAR(3) CHARSET utf8mb4, MODIFY f MEDIUMTEXT CHARSET utf8mb4,
			MODIFY i CHAR(1) CHARSET utf8mb4
		ALTER TABLE t MODIFY c VARCHAR(3), MODIFY d TEXT
		stale: ALTER TABLE t MODIFY g TINYINT
		stale: ALTER TABLE t MODIFY h ENUM('p', 'Q')
		SET sql_mode = STRICT_ALL_TABLES; ALTER TABLE t MODIFY b TINYINT UNSIGNED, MODIFY id DECIMAL(2,1)
		stale: ALTER TABLE t ADD j VARCHAR(9) AS (concat(b)) VIRTUAL
		stale: ALTER TABLE t MODIFY b DECIMAL(5,1)`,
	"keys": `
		CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c VARCHAR(9) NOT NULL, d INT, e TEXT, UNIQUE (d), UNIQUE (c(3)),
			CONSTRAINT z UNIQUE (b), UNIQUE KEY (a), KEY (a, b), INDEX USING BTREE (a DESC) COMMENT 'x', FULLTEXT (e))
		INSERT INTO t VALUES (1, 1, 'a', 1, 'a'), (2, 2, 'b', 2, 'b')
		DROP INDEX z ON t
		ALTER TABLE t MODIFY d INT NOT NULL
		ALTER TABLE t DROP a
		CREATE UNIQUE INDEX whole USING BTREE ON t (c(9)) ALGORITHM = DEFAULT
		ALTER TABLE t ADD CONSTRAINT named PRIMARY KEY (c(2), b), RENAME INDEX whole TO entire
		ALTER TABLE t DROP PRIMARY KEY, DROP CONSTRAINT d, ADD CONSTRAINT sane CHECK (b > 0)
		ALTER TABLE t DROP CONSTRAINT sane, MODIFY c VARCHAR(9)
		mysql: ALTER TABLE t ADD KEY ((b + 1), (b * 2)), ADD INDEX ((lower(c))) INVISIBLE
		mariadb: ALTER TABLE t ADD UNIQUE (e), ADD UNIQUE hashed (b, d) USING HASH
		DELETE FROM t LIMIT 1
		ALTER TABLE t ADD f VARCHAR(2)
		INSERT INTO t (b, c, d) VALUES (7, 'g', 7)
		mysql: ALTER TABLE t DROP INDEX functional_index, ALTER INDEX functional_index_2 VISIBLE
		mariadb: CREATE OR REPLACE INDEX hashed ON t (d)
		mariadb: stale: ALTER IGNORE TABLE t ADD UNIQUE (f)
		DELETE FROM t`,
	"foreign keys": `
		CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE, up INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE SET NULL)
		CREATE TABLE c (a INT, b INT, d INT REFERENCES t (id) ON DELETE CASCADE,
			CONSTRAINT mine FOREIGN KEY (a) REFERENCES t (id) ON UPDATE CASCADE ON DELETE RESTRICT,
			FOREIGN KEY ix (b) REFERENCES t (code) ON DELETE NO ACTION)
		ALTER TABLE t CHANGE id ident INT, RENAME COLUMN up TO above
		ALTER TABLE c ADD KEY (a, b), ADD e INT, ADD FOREIGN KEY (e) REFERENCES t (ident) ON DELETE CASCADE
		RENAME TABLE c TO child, t TO parent
		ALTER TABLE child DROP FOREIGN KEY mine, DROP FOREIGN KEY child_ibfk_1
		ALTER TABLE parent RENAME TO t, RENAME COLUMN code TO kode
		CREATE TABLE likeness LIKE child
		CREATE TABLE plain (a INT, FOREIGN KEY (a) REFERENCES t (ident) ON DELETE CASCADE) ENGINE MyISAM`,
	"spelling": "CREATE TABLE t (`a``b` INT, 2nd INT, `é.x` INT, KEY (2nd)) /*!50100 PARTITION BY HASH (2nd) PARTITIONS 2 */; " +
		"INSERT INTO t VALUES (1, 2, 3)" + `
		/* DROP TABLE t */ alter table t /*!40101 add a int default 1, */ /*!99998 add b int, */
			/*M! add m int, */ add c char(9) default '*/ -- #' -- , add d int
		SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; ALTER TABLE "t" ADD "q""" CHAR(3) DEFAULT 'a\'; SET sql_mode = DEFAULT
		ALTER TABLE t COALESCE PARTITION 1
		stale: ALTER TABLE t TRUNCATE PARTITION p0
		ALTER TABLE t ADD e INT REMOVE PARTITIONING
		ALTER TABLE t ADD f INT, ORDER BY e, a
		CREATE VIEW v AS SELECT 1 AS a; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 1;
			CREATE PROCEDURE p() DROP TABLE t; ANALYZE TABLE t; OPTIMIZE TABLE t
		CREATE TABLE IF NOT EXISTS t (other INT); CREATE TEMPORARY TABLE passing (a INT); DROP TEMPORARY TABLE passing
		CREATE TABLE 9lives (a CHAR(1)) CHARSET latin1 COLLATE latin1_bin AUTO_INCREMENT = 5, ROW_FORMAT DYNAMIC
		CREATE TABLE selected (k INT PRIMARY KEY AUTO_INCREMENT) SELECT t.*, 'é' AS x, 1.5 AS y FROM t
		mysql: SET sql_generate_invisible_primary_key = ON; CREATE TABLE keyed (a INT); INSERT INTO keyed VALUES (1)
		mysql: SET default_collation_for_utf8mb4 = utf8mb4_general_ci; CREATE TABLE general (a INT KEY, b TEXT CHARSET utf8mb4)
		mariadb: SET STATEMENT lock_wait_timeout = 9 FOR CREATE OR REPLACE TABLE selected (a INT)
		mariadb: SET binlog_alter_two_phase = ON; ALTER TABLE t ADD g INT DEFAULT 4
		mariadb: stale: CREATE TABLE versioned (a INT PRIMARY KEY) WITH SYSTEM VERSIONING
		mariadb: INSERT INTO versioned VALUES (1)
		ALTER DATABASE CHARACTER SET koi8r; CREATE TABLE later (a CHAR(1) KEY)
		` + "SET NAMES sjis; ALTER TABLE t ADD `\x95\x5c` VARCHAR(2) DEFAULT '\x83\x5c', ADD raw VARBINARY(2) DEFAULT '\x95\x5c'\n" +
		"SET NAMES latin1; ALTER TABLE t ADD `\xe9` ENUM('\xfc', '\x80') DEFAULT '\x80'",
}

func TestStatementsMatchTheServer(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		for name, script := range scripts {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, server, replicator.Filter{})
				own, other := "mysql: ", "mariadb: "
				if r.mariaDB {
					own, other = other, own
				}
				joined := strings.ReplaceAll(script, "\n\t\t\t", " ")
				for line := range strings.Lines(strings.TrimSpace(joined)) {
					statement, wantStale := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(line), own), "stale: ")
					if strings.HasPrefix(statement, other) {
						continue
					}
					if strings.HasPrefix(statement, "INSERT") || strings.Contains(statement, "DELETE FROM") {
						r.exec(statement)
						r.catchUp()
						continue
					}
					stale, err := r.differ("t", statement)
					if err != nil || stale != wantStale {
						t.Errorf("%s\nstale is %v: %v %q", statement, stale, err, r.recorded.reasons)
					}
				}
				r.take()
				r.restart()
				if r.take() != "" {
					t.Error("a restart defined tables again")
				}
				r.matchCatalog("a restart")
			})
		}
	})
}
