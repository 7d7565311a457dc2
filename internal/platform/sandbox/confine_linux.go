package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const nobodyUID = 65534 // runs commands when the server is root

func findBubblewrap() (string, error) {
	for _, dir := range filepath.SplitList(getServerPath()) {
		if name, err := exec.LookPath(filepath.Join(dir, "bwrap")); err == nil && filepath.IsAbs(dir) {
			return name, nil
		}
	}
	return "", newUnavailableError("bubblewrap is not installed. Install it (apt install bubblewrap, or dnf install bubblewrap) and restart Roost")
}

// prepareConfined builds the chain bwrap, bridge (if there is a network), setsid, prlimit, sh. Each step except the bridge
// execs the next.
func (s *Sandbox) prepareConfined(ctx context.Context, l *execution, c Command) error {
	bwrap, err := findBubblewrap()
	if err != nil {
		return err
	}
	v := &mountPlan{isStaged: os.Geteuid() == 0}
	env := s.getBaseEnvironment(systemPath, "/tmp")
	var bridgeArgs []string
	if services := s.listServices(l.startupCtx, c); len(services) > 0 || c.Port != 0 {
		var variables []string
		if bridgeArgs, variables, err = l.openBridge(ctx, v, services, c.Port); err != nil {
			return err
		}
		env = append(env, variables...)
	}
	v.addSystemMounts(s.cfg)
	for name, text := range etcFiles {
		fd, err := l.pipeText(text)
		if err != nil {
			return err
		}
		v.addArgs("--perms", "0444", "--file", fd, name)
	}
	for _, m := range c.Mounts {
		if err := v.addMount(m); err != nil {
			return err
		}
	}
	v.addArgs("--remount-ro", "/", "--chdir", cmp.Or(c.Dir, "/tmp"), "--clearenv")
	for _, variable := range append(env, c.Env...) {
		name, value, _ := strings.Cut(variable, "=")
		v.addArgs("--setenv", name, value)
	}
	// A pipe keeps the variables out of the process list, and keeps LD_PRELOAD from affecting processes outside the
	// sandbox.
	options, err := l.pipeText(strings.Join(v.args, "\x00") + "\x00")
	if err != nil {
		return err
	}
	l.cmd.Dir, l.cmd.Env = "/", []string{"PATH=" + systemPath}
	l.cmd.Args = slices.Concat(l.cmd.Args, v.getDropRootArgs(bwrap), []string{
		bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--die-with-parent",
		"--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--args", options, "--",
	}, bridgeArgs, []string{
		// RLIMIT_DATA excludes the address space that node and Go reserve without using it.
		"/usr/bin/setsid", "/usr/bin/prlimit", "--core=0", fmt.Sprint("--data=", s.cfg.MaxMemory),
		fmt.Sprint("--nproc=", s.cfg.MaxProcesses),
		fmt.Sprint("--fsize=", min(s.cfg.MaxFileBytes, cmp.Or(c.MaxFileBytes, s.cfg.MaxFileBytes))), "/bin/sh", "-c", c.Script,
	})
	return nil
}

// inheritFile passes f to the child process, and returns its descriptor number there.
func (l *execution) inheritFile(f *os.File) string {
	l.cmd.ExtraFiles = append(l.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(l.cmd.ExtraFiles))
}

// pipeText returns a descriptor from which the process can read text.
func (l *execution) pipeText(text string) (string, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return "", err
	}
	l.closers = append(l.closers, w.Close)
	l.workers.Go(func() {
		defer w.Close()
		_, _ = io.WriteString(w, text)
	})
	return l.inheritFile(r), nil
}

// getDropRootArgs returns the command prefix with which a root server starts the sandbox as nobody. Even without
// capabilities, root is exempt from the process limit and owns the system's files. The user nobody cannot enter the data
// directory, so an outer bubblewrap binds the mount sources under stagingDir.
func (v *mountPlan) getDropRootArgs(bwrap string) []string {
	if !v.isStaged {
		return nil
	}
	id := strconv.Itoa(nobodyUID)
	return slices.Concat([]string{bwrap, "--dev-bind", "/", "/", "--tmpfs", stagingDir}, v.stagingArgs, []string{
		"--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--",
		"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--inh-caps=-all",
	})
}

// chownToNobody recursively makes dir writable by the sandbox user. It does not follow symlinks.
func chownToNobody(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, _ error) error {
		if err := root.Lchown(name, nobodyUID, nobodyUID); name == "." {
			return err
		}
		return nil // the command reports any entry that it cannot write
	})
}
