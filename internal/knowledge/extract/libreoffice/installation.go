package libreoffice

import (
	"os"
	"path/filepath"
	"slices"
)

// Component is an application of LibreOffice. Distributions package each separately.
type Component string

// The components.
const (
	Writer  Component = "writer"
	Calc    Component = "calc"
	Impress Component = "impress"
)

// Installation is a copy of LibreOffice. The zero value has no components.
type Installation struct {
	Components []Component
	root       string // contains the directory of executable
	executable string
}

// FindInstallation returns the installation that the soffice executable at path belongs to. path may be empty.
func FindInstallation(path string) Installation {
	if path == "" {
		return Installation{}
	}
	path, _ = filepath.Abs(path)
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Installation{}
	}
	i := Installation{root: filepath.Dir(filepath.Dir(path)), executable: path}
	if isPresent(path + ".bin") { // skips a shell script and a launcher
		i.executable += ".bin"
	}
	// Debian's share/registry outlives a removed package, unlike share/.registry. macOS uses Resources.
	for _, registry := range []string{"share/.registry", "share/registry", "Resources/registry"} {
		if isPresent(filepath.Join(i.root, registry, "main.xcd")) {
			i.Components = slices.DeleteFunc([]Component{Writer, Calc, Impress}, func(c Component) bool {
				return !isPresent(filepath.Join(i.root, registry, string(c)+".xcd"))
			})
			break
		}
	}
	return i
}

func isPresent(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
