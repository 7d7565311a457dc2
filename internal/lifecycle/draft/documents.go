package draft

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// Here a document's name is its path inside knowledge/.

// resolveDocumentNames strips an optional knowledge/ prefix from each of paths, and rejects one that is not a document.
func resolveDocumentNames(directory drive.Dir, paths []string) (names []string, err error) {
	for _, inputPath := range paths {
		name := strings.TrimPrefix(inputPath, definition.KnowledgeDir+"/")
		info, err := directory.Sub(definition.KnowledgeDir).Lstat(name)
		if !fs.ValidPath(name) || err != nil || info.IsDir() {
			return nil, apperr.Invalid.New("This agent has no document %q to remove.", inputPath)
		}
		names = append(names, name)
	}
	return names, nil
}

// allocateNames returns a name for each upload: the requested one if it is free, or else one that no upload requests.
func allocateNames(directory drive.Dir, requested []string) (names []string, err error) {
	namer, reserved := drive.Namer{}, map[string]bool{}
	for _, name := range requested {
		reserved[name] = true
	}
	for _, name := range requested {
		freeName, err := namer.AllocateName(name, func(candidate string) error {
			_, err := directory.Lstat(path.Join(definition.KnowledgeDir, candidate))
			if err == nil || candidate != name && reserved[candidate] {
				return fs.ErrExist
			} else if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		names, reserved[freeName] = append(names, freeName), true
	}
	return names, nil
}

// addDocuments moves the staged files into knowledge/ as names, and returns how many it moved.
func addDocuments(directory, stagingDir drive.Dir, staged, names []string) (int, error) {
	for i, name := range toKnowledgePaths(names) {
		if err := stagingDir.Move(staged[i], directory, name); err != nil {
			return i, err
		}
	}
	return len(names), nil
}

func toKnowledgePaths(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, path.Join(definition.KnowledgeDir, name))
	}
	return paths
}
