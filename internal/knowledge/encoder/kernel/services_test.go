//go:build services

package kernel

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func runGoTool(t *testing.T, env []string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// It needs Debian's qemu-user.
func TestNEONUnderEmulation(t *testing.T) {
	out := runGoTool(t, []string{"GOARCH=arm64"}, "test", "-v", "-count=1", "-exec", "qemu-aarch64 -cpu max", ".")
	if !strings.Contains(out, "PASS: TestEverySetEqualsPortable/NEON/") {
		t.Errorf("NEON was not tested: %s", out)
	}
}

func TestAssemblyIsUpToDate(t *testing.T) {
	dir := t.TempDir()
	runGoTool(t, nil, "run", "-C", "gen", ".", dir)
	for _, name := range []string{"simd_amd64.s", "simd_amd64.go", "simd_arm64.s", "simd_arm64.go"} {
		expected, err := os.ReadFile(filepath.Join(dir, name))
		if actual, _ := os.ReadFile(name); err != nil || string(actual) != string(expected) {
			t.Errorf("%s is stale: run go generate (%v)", name, err)
		}
	}
}
