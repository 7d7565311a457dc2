package sandbox

import "strings"

// appArmorRestrictionPath contains 1 if AppArmor denies user namespaces to unprivileged programs that have no profile.
const appArmorRestrictionPath = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

// describeProbeFailure returns the cause and the fix for a probe that failed with output. appArmorRestriction is the content
// of appArmorRestrictionPath, or "" if that file does not exist.
func describeProbeFailure(output, appArmorRestriction string) string {
	cause := "bubblewrap cannot run here (" + strings.TrimSpace(output) + "). "
	isDenied := strings.Contains(output, "Permission denied") || strings.Contains(output, "Operation not permitted") ||
		strings.Contains(output, "No permissions to")
	if isDenied && strings.TrimSpace(appArmorRestriction) == "1" {
		return cause + "AppArmor restricts user namespaces. On the host, install the profile roost-bwrap.apparmor from the release " +
			"archive or deploy/ with `sudo install -m 644 roost-bwrap.apparmor /etc/apparmor.d/roost-bwrap && " +
			"sudo apparmor_parser -r /etc/apparmor.d/roost-bwrap`, and restart Roost; see docs/operations/sandbox.md"
	}
	return cause + "It needs version 0.8 or later, util-linux, and a system that lets Roost's user make user namespaces; " +
		"see docs/operations/sandbox.md"
}
