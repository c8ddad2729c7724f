package testenv

import (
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

func locate(engine Engine) (program, error) {
	cache, err := cacheDir()
	if err != nil {
		return program{}, err
	}
	variable, names, installed := "PG_BIN", []string{"postgres"}, "postgresql-17"
	switch engine {
	case EngineMySQL:
		variable, names, installed = "MYSQL_BIN", []string{"mysqld", "mariadbd"}, "mysql-8.4"
	case EngineMariaDB:
		variable, names, installed = "MARIADB_BIN", []string{"mariadbd"}, "mariadb"
	}
	dirs := []string{os.Getenv(variable)}
	if dirs[0] == "" {
		debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // fails only on a bad pattern
		slices.Reverse(debian)
		dirs = slices.Concat([]string{filepath.Join(cache, installed, "bin")}, filepath.SplitList(os.Getenv("PATH")), debian, []string{"/usr/sbin"})
	}
	for _, name := range names {
		for _, dir := range dirs {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return identify(path, engine)
			}
		}
	}
	return program{}, fmt.Errorf("found no %s: run `make servers`, or set %s to its folder", names[0], variable)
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

// handOver gives a tree to the account that runs the servers.
func handOver(dir string) error {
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
