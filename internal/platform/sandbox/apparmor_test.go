package sandbox

import (
	"strings"
	"testing"
)

func TestProbeFailureNamesAppArmorProfileOnlyIfItIsTheCause(t *testing.T) {
	for _, c := range []struct {
		output, restriction string
		expectsProfile      bool
	}{
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted\n", "1\n", true},
		{"bwrap: setting up uid map: Permission denied\n", "1\n", true},
		{"bwrap: setting up uid map: Permission denied\n", "0\n", false},
		{"bwrap: setting up uid map: Permission denied\n", "", false},
		{"bwrap: Unknown option --disable-userns\n", "1\n", false},
	} {
		message := describeProbeFailure(c.output, c.restriction)
		if strings.Contains(message, "roost-bwrap.apparmor") != c.expectsProfile || !strings.Contains(message, strings.TrimSpace(c.output)) {
			t.Errorf("%+v: got %s", c, message)
		}
	}
}
