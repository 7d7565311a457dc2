package revision

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

const (
	agentsDir = ".agents"
	// After this many files, a turn skips the subdirectories of skills, which the poller still checks.
	maxDefinitionFiles = 200
)

var errDirectoryMissing = apperr.Conflict.New("The agent's folder is missing.")

// A fileFingerprint changes when a file does, and is computed from its metadata.
type fileFingerprint [8]byte

// scanEntry is a file found by a scan. It has no hash yet.
type scanEntry struct {
	File
	fingerprint fileFingerprint
}

func newFile(name string, info fs.FileInfo) File {
	return File{Path: name, Size: info.Size(), Executable: info.Mode()&0o100 != 0}
}

type scanResult struct {
	entries       []scanEntry // sorted by path
	byteCount     int64
	lastChangedAt time.Time
	diagnostic    string // why the walk ended early
}

func (r *scanResult) addFile(name string, info fs.FileInfo) {
	e := scanEntry{File: newFile(name, info)}
	binary.LittleEndian.PutUint64(e.fingerprint[:], uint64(drive.Fingerprint(info)))
	r.entries, r.byteCount = append(r.entries, e), r.byteCount+e.Size
	if t, _ := drive.ChangeTime(info); t.After(r.lastChangedAt) && time.Until(t) < time.Second { // future timestamps are ignored
		r.lastChangedAt = t
	}
}

func (r *scanResult) computeFingerprint() int64 {
	sum := xxhash.New()
	_, _ = sum.WriteString(r.diagnostic) // writing to a hash cannot fail
	for _, e := range r.entries {
		_, _ = sum.WriteString(e.Path)
		_, _ = sum.Write(e.fingerprint[:])
	}
	return int64(sum.Sum64())
}

// A visitor is called as by fs.WalkDir, with the directories and regular files that are not excluded.
type visitor func(name string, info fs.FileInfo) error

func walkTree(dir fs.FS, root string, visit visitor) error {
	return fs.WalkDir(dir, root, func(name string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return newReadError(name, err)
		case getExclusionReason(name, d.Type()) == "":
			return visit(name, info)
		case d.IsDir():
			return fs.SkipDir
		}
		return visitLink(dir, name, visit)
	})
}

// visitLink visits name as a regular file if it is a link that a revision records.
func visitLink(dir fs.FS, name string, visit visitor) error {
	if _, info, ok := statLinkTarget(dir, name); ok {
		return visit(name, info)
	}
	return nil
}

// walkDefinition walks the agent's definition files and roots, without listing dir.
func walkDefinition(dir drive.Dir, visit visitor, roots ...string) error {
	roots = append(roots, definition.PromptFile, definition.ConfigFile, definition.InterviewFile)
	if info, err := dir.Lstat(agentsDir); err == nil && info.IsDir() {
		roots = append(roots, definition.MemoriesDir, definition.SkillsDir)
	}
	roots = append(roots, definition.ClaudePromptFiles[0])
	if info, err := dir.Lstat(definition.ClaudeDir); err == nil && info.IsDir() {
		roots = append(roots, definition.ClaudePromptFiles[1], definition.ClaudeSkillsDir)
	}
	for _, root := range roots {
		info, err := dir.Lstat(root)
		switch {
		case isNotExist(err):
			continue
		case err != nil:
			err = newReadError(root, err)
		case info.IsDir():
			err = walkTree(dir, root, visit)
		case info.Mode().IsRegular():
			err = visit(root, info)
		default:
			err = visitLink(dir, root, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// computeDefinitionFingerprint returns the fingerprint of the files that each turn checks.
func computeDefinitionFingerprint(dir drive.Dir) int64 {
	var result scanResult
	err := walkDefinition(dir, func(name string, info fs.FileInfo) error {
		if !info.IsDir() {
			result.addFile(name, info)
		} else if len(result.entries) > maxDefinitionFiles && strings.Count(name, "/") > 2 &&
			slices.ContainsFunc(definition.SkillsDirs, func(skillsDir string) bool { return drive.IsWithin(name, skillsDir) }) {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		result.diagnostic = err.Error()
	}
	return result.computeFingerprint()
}

// scanDirectory lists the files that a revision of a would contain. Its only error is errDirectoryMissing.
func (h *History) scanDirectory(a agent.Agent, dirLayout layout, maxFiles int) (result scanResult, err error) {
	visit := func(name string, info fs.FileInfo) error {
		// If the directory is itself named .agents, only the drive path shows that "local" is excluded.
		isExcluded := name != "." && !strings.Contains(name, "/") && isExcludedName(path.Join(a.Anchor.Path, name))
		if info.IsDir() && (isExcluded || dirLayout.isInReplica(name)) {
			return fs.SkipDir
		} else if !info.IsDir() && !isExcluded {
			result.addFile(name, info)
		}
		if len(result.entries) > maxFiles {
			return newTooLargeError(int64(maxFiles), "files", "ROOST_MAX_REVISION_FILES")
		} else if result.byteCount > h.MaxBytes {
			return newTooLargeError(h.MaxBytes, "bytes", "ROOST_MAX_REVISION_BYTES")
		}
		return nil
	}
	dir := h.Agents.GetDirectory(a)
	if a.IsRoot() {
		err = walkDefinition(dir, visit, definition.KnowledgeDir)
	} else {
		err = walkTree(dir, ".", visit)
	}
	if err = cmp.Or(err, checkDefinitionLinks(dir, dirLayout.agents)); err != nil {
		result.diagnostic = err.Error()
	}
	// Checked last, so that a directory moved during the walk is not recorded as empty. A drive is created with its first
	// file, so until then it is empty rather than missing.
	if !a.IsRoot() && !dir.Exists() {
		return scanResult{}, errDirectoryMissing
	}
	slices.SortFunc(result.entries, func(a, b scanEntry) int { return cmp.Compare(a.Path, b.Path) })
	return result, nil
}

func isNotExist(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func newTooLargeError(limit int64, unit, setting string) error {
	return apperr.Conflict.New("Changes are not being recorded: the folder holds more than %d %s (%s).", limit, unit, setting)
}

func newReadError(name string, err error) error {
	return apperr.Conflict.New("Changes are not being recorded: %q cannot be read (%v).", name, unwrapPathError(err))
}

// unwrapPathError removes the path from a file system error, so that server paths are not exposed.
func unwrapPathError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
