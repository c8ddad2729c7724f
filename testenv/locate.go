package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// InstallDir holds installed servers and initialised data folders. It is outside the home folder,
// which the account that runs root's servers can't enter. scripts/install-servers uses the same path.
func InstallDir() string { return fmt.Sprintf("/var/tmp/rowrelay-servers-%d", os.Getuid()) }

// serversTempDir is where running servers keep their data. It isn't TMPDIR, because the servers' account must reach it,
// and a socket's path must be short.
func serversTempDir() string { return cmp.Or(os.Getenv("SERVERS_TMPDIR"), "/tmp") }

func cacheDir() (string, error) {
	dir := InstallDir()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not this user's folder: remove it", dir)
	}
	return dir, nil
}

// program is a server's executable.
type program struct {
	path    string
	engine  Engine
	version string // the output of --version
}

// installation says how an engine's server is found.
type installation struct {
	variable string   // names the folder of its programs
	programs []string // in order of preference
	folder   string   // in InstallDir
}

var installations = map[Engine]installation{
	EnginePostgres: {"PG_BIN", []string{"postgres"}, "postgresql-17"},
	EngineMySQL:    {"MYSQL_BIN", []string{"mysqld", "mariadbd"}, "mysql-8.4"},
	EngineMariaDB:  {"MARIADB_BIN", []string{"mariadbd"}, "mariadb"},
}

// locate finds the server for some settings. Without conda-forge's build with PostGIS, the system's server has to have it.
func locate(engine Engine, settings []string) (program, error) {
	cache, err := cacheDir()
	if err != nil {
		return program{}, err
	}
	if slices.Contains(settings, WithPostGIS) {
		if path, err := exec.LookPath(filepath.Join(cache, "postgis-17", "bin", "postgres")); err == nil {
			return identify(path, engine)
		}
	}
	wanted := installations[engine]
	dirs := []string{os.Getenv(wanted.variable)}
	if dirs[0] == "" {
		dirs = append([]string{filepath.Join(cache, wanted.folder, "bin")}, systemDirs()...)
	}
	for _, name := range wanted.programs {
		for _, dir := range dirs {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return identify(path, engine)
			}
		}
	}
	return program{}, fmt.Errorf("found no server of %s: run `make servers`, or set %s to its folder", engine, wanted.variable)
}

// systemDirs are the path, and then the folders that Debian keeps out of it, with the newest PostgreSQL first.
func systemDirs() []string {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // fails only on a bad pattern
	slices.Reverse(debian)
	return slices.Concat(filepath.SplitList(os.Getenv("PATH")), debian, []string{"/usr/sbin"})
}

func identify(path string, engine Engine) (program, error) {
	cmd, err := unprivileged(path, "--version")
	if err != nil {
		return program{}, err
	}
	out, err := cmd.Output()
	if err != nil {
		return program{}, fmt.Errorf("run %s (under root, the user nobody must be able to): %w", path, err)
	}
	if strings.Contains(string(out), "MariaDB") {
		engine = EngineMariaDB
	}
	return program{path: path, engine: engine, version: strings.TrimSpace(string(out))}, nil
}

// serverAccount is who runs the servers: nil for this user, or nobody in root's place.
func serverAccount() (*syscall.Credential, error) {
	if os.Getuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, err := strconv.ParseInt(nobody.Uid, 10, 64)
	if err != nil {
		return nil, err
	}
	gid, err := strconv.ParseInt(nobody.Gid, 10, 64)
	if err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

func unprivileged(path string, args ...string) (*exec.Cmd, error) {
	account, err := serverAccount()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
	return cmd, nil
}

// chownToServer gives a tree to the account that runs the servers.
func chownToServer(dir string) error {
	account, err := serverAccount()
	if account == nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(account.Uid), int(account.Gid))
	})
}
