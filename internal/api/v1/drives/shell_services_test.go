//go:build services

package drives_test

import (
	"testing"

	"roost/internal/server/servertest"
)

func TestSandboxLimitsAFileToTheFreeSpace(t *testing.T) {
	f := newFixture(t)
	f.Settings.Commands.Unconfined = false
	f.Restart(nil)
	f.sendPrompt("call shell "+servertest.JSON(object{"command": "head -c 5000000 /dev/zero >large.bin"})).Expect(200, quotaSetting)
	if usage := f.getUsage(); usage.UsedBytes > 101_000 {
		t.Errorf("usage %+v exceeds the quota", usage)
	}
	f.sendPrompt("call shell "+servertest.JSON(object{"command": "rm large.bin"})).Expect(200, "[Exit code 0]")
	f.Do("PUT "+workspacePath+"/files/a.txt", makeContent("a", 50)).Expect(201)
}
