package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// stagingDir is where a root server binds the sandbox's mount sources. See getDropRootArgs.
const stagingDir = "/tmp"

var (
	// systemPatterns match the programs and the parts of /etc that they need. The rest of /etc describes the host or
	// contains secrets.
	systemPatterns = []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
		"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/matplotlibrc", "/etc/R", "/etc/java*",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ca-certificates/extracted", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
	}
	// maskedSystemDirs are under /usr, and contain services' settings, state and deployed source.
	maskedSystemDirs = []string{"/usr/local/etc", "/usr/local/var", "/usr/local/src", "/usr/src"}

	etcFiles = map[string]string{
		"/etc/passwd": "agent:x:1000:1000::/tmp:/bin/sh\n",
		"/etc/group":  "agent:x:1000:\n",
		"/etc/hosts":  "127.0.0.1 localhost sandbox\n",
	}
)

// mountPlan is the file system that a command sees, as bubblewrap options.
type mountPlan struct {
	args        []string
	isStaged    bool     // the server is root
	stagingArgs []string // options for the outer bubblewrap
}

func (v *mountPlan) addArgs(args ...string) { v.args = append(v.args, args...) }

// bindPath mounts source, a path that only the server's user may be able to reach, at target.
func (v *mountPlan) bindPath(option, source, target string) {
	if v.isStaged {
		stagedPath := path.Join(stagingDir, strconv.Itoa(len(v.stagingArgs)))
		v.stagingArgs, source = append(v.stagingArgs, option, source, stagedPath), stagedPath
	}
	v.addArgs(option, source, target)
}

func (v *mountPlan) addSystemMounts(cfg Config) {
	size := strconv.FormatInt(cfg.MaxTempBytes, 10)
	v.addArgs("--proc", "/proc", "--dev", "/dev", "--size", size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev",
		"--size", size, "--tmpfs", "/tmp")
	var boundPaths []string
	for _, pattern := range systemPatterns {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			if target, err := os.Readlink(name); err == nil {
				v.addArgs("--symlink", target, name)
			} else {
				v.addArgs("--ro-bind", name, name)
				boundPaths = append(boundPaths, name)
			}
		}
	}
	for _, dir := range cfg.Programs {
		v.bindPath("--ro-bind", dir, dir)
	}
	for _, dir := range append(boundPaths, cfg.Programs...) {
		v.maskPaths(dir, dir, filterPathsUnder(dir, slices.Concat(maskedSystemDirs, cfg.Private)))
	}
}

// filterPathsUnder returns the paths that are under dir after resolving symlinks, relative to dir.
func filterPathsUnder(dir string, paths []string) (relativePaths []string) {
	dir, _ = filepath.EvalSymlinks(dir)
	for _, name := range paths {
		name, _ = filepath.Abs(name)
		name, _ = filepath.EvalSymlinks(name)
		if rel, err := filepath.Rel(dir, name); err == nil && filepath.IsLocal(rel) {
			relativePaths = append(relativePaths, rel)
		}
	}
	return relativePaths
}

func (v *mountPlan) addMount(m Mount) error {
	option := "--ro-bind"
	if m.Writable {
		option = "--bind"
	}
	if m.Writable && v.isStaged {
		if err := chownToNobody(m.Dir); err != nil {
			return err
		}
	}
	v.bindPath(option, m.Dir, m.Target)
	v.maskPaths(m.Dir, m.Target, m.Hide)
	return nil
}

// maskPaths masks names in dir, which is mounted at mountPoint. A symlink needs no mask, since it resolves inside the
// sandbox. A name whose Lstat fails is masked as a directory, so that at worst the sandbox fails to start.
func (v *mountPlan) maskPaths(dir, mountPoint string, names []string) {
	var maskedDirs []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		target := path.Join(mountPoint, name)
		info, err := os.Lstat(filepath.Join(dir, name))
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && info.Mode()&fs.ModeSymlink != 0:
		case slices.ContainsFunc(maskedDirs, func(parent string) bool { return strings.HasPrefix(target+"/", parent) }):
		case err == nil && !info.IsDir():
			v.addArgs("--ro-bind", os.DevNull, target)
		default:
			v.addArgs("--tmpfs", target, "--remount-ro", target)
			maskedDirs = append(maskedDirs, target+"/")
		}
	}
}
