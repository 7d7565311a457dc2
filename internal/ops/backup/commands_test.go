package backup_test

import (
	"strings"
	"testing"

	"roost/internal/cli"
	"roost/internal/platform/db/schema"
)

func TestCommandsPrintKeyLocation(t *testing.T) {
	for _, name := range []string{"ROOST_DATABASE_URL", "ROOST_BLOB_URL", "ROOST_SECRET_KEY"} {
		t.Setenv(name, "")
	}
	runCommand := func(expectedCode int, expectedOutput string, args ...string) {
		t.Helper()
		var out strings.Builder
		if code := cli.Main(args, &out, &out); code != expectedCode || !strings.Contains(out.String(), expectedOutput) {
			t.Errorf("%q ended with %d, and without %q:\n%s", args, code, expectedOutput, &out)
		}
	}
	source, target, archiveWithoutKey, archiveWithKey := newLocalConfig(t), newLocalConfig(t), newArchivePath(t), newArchivePath(t)
	source.SecretKey = ""
	seedInstallation(t, source, schema.Migrations)
	runCommand(0, "It is in "+source.Dir+"/secret.key", "backup", "--data", source.Dir, archiveWithoutKey)
	runCommand(0, "key is IN this archive", "backup", "--data", source.Dir, "--include-key", archiveWithKey)
	runCommand(1, "needs the vault key", "restore", "--data", target.Dir, archiveWithoutKey)

	writeFile(t, target, "restore.unfinished", "", 0o600)
	runCommand(1, "has not finished", "serve", "--data", target.Dir, "--listen", "127.0.0.1:0")
	runCommand(0, "key is in "+target.Dir+"/secret.key", "restore", "--data", target.Dir, archiveWithKey)
}
