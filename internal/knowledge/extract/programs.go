package extract

import (
	"cmp"
	"os/exec"
	"strings"
)

// findProgram returns the path of the optional program with the given name or path, or "" if name is empty or the program
// is not installed. The result is not cached, so an installation takes effect without a restart.
func findProgram(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	return path
}

// GetVersion returns a string that changes whenever the same bytes could give a different result: with Version, and
// when an optional program is installed, removed or configured differently. It costs a few stat calls.
//
// Version is followed by one space-separated part per program. A new "name" makes only the documents that failed or
// have notes outdated; a change in "name=settings" makes all outdated.
func (e *Extractor) GetVersion() string {
	parts := []string{Version}
	if findProgram(e.cfg.Tesseract) != "" {
		parts = append(parts, "tesseract="+cmp.Or(e.cfg.OCRLanguages, "eng"))
	}
	if components := e.findLibreOffice().Components; len(components) > 0 {
		for _, component := range components {
			parts = append(parts, "libreoffice-"+string(component))
		}
		if e.cfg.Sandbox.Unconfined || findProgram("bwrap") != "" {
			parts = append(parts, "sandbox")
		}
	}
	return strings.Join(parts, " ")
}
