package replica

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/platform/drive"
)

// codeScope identifies the files that one shell or app can run.
type codeScope struct {
	agentKey  string
	directory string // relative to the agent: "." for its shell, or an app's path
}

// hashCode returns a digest of the code in each agent and app of v. Paths are relative to the agent, so a move keeps it.
func hashCode(v *version) map[codeScope]string {
	digests := map[codeScope]string{}
	for _, d := range v.Agents {
		directories := []string{"."}
		for _, app := range d.Apps {
			directories = append(directories, app.Path)
		}
		for _, directory := range directories {
			digest := sha256.New()
			for _, f := range v.listFilesUnder(path.Join(d.Path, directory)) {
				if name := strings.TrimPrefix(f.Path, d.Path+"/"); f.Executable || isCode(name) {
					fmt.Fprintf(digest, "%q %s %t\n", name, f.Hash, f.Executable)
				}
			}
			digests[codeScope{d.Key, directory}] = string(digest.Sum(nil))
		}
	}
	return digests
}

func isCodeChanged(applied, acknowledged *version, scope codeScope) bool {
	return applied.codeDigests[scope] != acknowledged.codeDigests[scope]
}

// getFileHash returns the hash of the file name, relative to the agent agentKey, or "" if there is none.
func (v *version) getFileHash(agentKey, name string) string {
	declaration, _ := v.findAgent(agentKey)
	index, found := v.SearchFiles(path.Join(declaration.Path, name))
	if !found {
		return ""
	}
	return v.Files[index].Hash
}

var (
	documentExtensions = []string{
		".md", ".markdown", ".pdf", ".docx", ".xlsx", ".pptx", ".epub", ".csv", ".tsv", ".png", ".jpg", ".jpeg", ".gif", ".webp",
	}
	// These are documents only in documentDirectories. Elsewhere they can be a page, a build file, a dependency list or
	// a container of macros.
	ambiguousExtensions = []string{
		".txt", ".rst", ".html", ".htm", ".xml", ".svg", ".json", ".jsonl", ".yaml", ".yml",
		".doc", ".xls", ".xlsb", ".ppt", ".rtf", ".odt", ".ods", ".odp", ".eml", ".msg", ".tif", ".tiff", ".bmp",
	}
	documentDirectories = []string{definition.KnowledgeDir, definition.MemoriesDir, ".agents/evals"}
)

// isCode reports whether the file name, relative to its agent, counts as code. Every unrecognized file does.
func isCode(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	if name == definition.ConfigFile || name == "icon.svg" || slices.Contains(documentExtensions, extension) {
		return false
	}
	isInside := func(directory string) bool { return drive.IsWithin(name, directory) }
	return !slices.Contains(ambiguousExtensions, extension) || !slices.ContainsFunc(documentDirectories, isInside)
}
