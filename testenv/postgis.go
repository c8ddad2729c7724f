package testenv

import (
	"os/exec"
	"path/filepath"
	"slices"
)

// locateFor finds the server for some settings. Without conda-forge's build with PostGIS, the system's server has to have it.
func locateFor(engine Engine, settings []string) (program, error) {
	path, err := exec.LookPath(filepath.Join(InstallDir(), "postgis-17", "bin", "postgres"))
	if err == nil && slices.Contains(settings, WithPostGIS) {
		return identify(path, engine)
	}
	return locate(engine)
}
