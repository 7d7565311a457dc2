package definition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"roost/internal/platform/drive"
)

// reader holds the state of one load of a directory.
type reader struct {
	Definition
	started              time.Time
	previousFiles, files map[string]*parsedFile // by path: from the previous load, and from this one
	bytes                int64
}

func newReader(previousFiles map[string]*parsedFile) *reader {
	return &reader{started: time.Now(), previousFiles: previousFiles, files: make(map[string]*parsedFile, len(previousFiles))}
}

func (r *reader) loadDefinition(directory fs.FS) (Definition, error) {
	root, err := openRootDirectory(directory)
	if err != nil {
		return Definition{}, err
	}
	defer root.close()

	r.configText = []byte(r.readOptionalFile(root, ConfigFile))
	if r.Config, err = ParseConfig(r.configText); err != nil {
		r.reportError(ConfigFile, err)
	}
	if len(r.Diagnostics) == 0 && len(bytes.TrimSpace(r.configText)) == 0 {
		if _, err := fs.Stat(root.statFS, ConfigFile); err == nil { // possibly an interrupted save
			r.reportError(ConfigFile, errors.New("is empty; write {} in it, or remove it"))
		}
	}
	isConfigValid := len(r.Diagnostics) == 0
	r.readPrompt(root)
	var fatal error
	if i := slices.IndexFunc(r.Diagnostics, func(p Problem) bool { return !p.Warning }); i >= 0 {
		fatal = new(r.Diagnostics[i])
	}
	if isConfigValid && len(r.Config.MCPServers) == 0 {
		r.readMCPFile(root)
	}
	if o := r.Config.Onboarding; o != nil && o.Kind == OnboardingChat {
		r.Interview = r.readOptionalFile(root, InterviewFile)
	}
	if info, err := fs.Lstat(root.statFS, KnowledgeDir); err == nil && info.Mode().Type() == fs.ModeSymlink {
		r.reportError(KnowledgeDir, errLink)
	}
	r.visitSubdirectory(root, path.Dir(SkillsDir), func(agents dir) {
		r.visitSubdirectory(agents, path.Base(SkillsDir), r.readSkills)
		for _, name := range []string{LocalDir, MemoriesDir} {
			r.visitSubdirectory(agents, path.Base(name), func(d dir) { r.readMemories(d, new(maxEntries)) })
		}
	})
	if len(r.Skills) == 0 {
		diagnosticCount := len(r.Diagnostics)
		r.visitSubdirectory(root, ClaudeDir, func(claude dir) { r.visitSubdirectory(claude, path.Base(ClaudeSkillsDir), r.readSkills) })
		r.downgradeDiagnostics(diagnosticCount, "; it is skipped") // it may be valid for Claude Code
	}
	return r.Definition, fatal
}

// downgradeDiagnostics turns the errors from index start onward into warnings, and appends suffix to their messages.
func (r *reader) downgradeDiagnostics(start int, suffix string) {
	for i := start; i < len(r.Diagnostics); i++ {
		if diagnostic := &r.Diagnostics[i]; !diagnostic.Warning {
			diagnostic.Warning, diagnostic.Message = true, diagnostic.Message+suffix
		}
	}
}

// readOptionalFile returns a file's text, or "" if it is absent or invalid. It follows a link, except to a credential file.
func (r *reader) readOptionalFile(d dir, name string) string {
	info, err := fs.Lstat(d.statFS, name)
	if err == nil && info.Mode().Type() == fs.ModeSymlink {
		if target, _ := drive.ResolveIn(d.statFS, name); drive.IsPrivate(target) {
			err = errors.New("is a link to a credential file")
		} else {
			info, err = fs.Stat(d.statFS, name)
		}
	}
	if err != nil {
		r.reportError(name, err)
		return ""
	}
	return r.readFile(d, name, info, nil).text
}

// visitSubdirectory calls visit if d has the subdirectory name.
func (r *reader) visitSubdirectory(d dir, name string, visit func(dir)) {
	var sub dir
	info, err := fs.Lstat(d.statFS, name)
	if err == nil {
		sub, err = d.openSubdirectory(name, info)
	}
	if err != nil {
		r.reportError(d.joinPath(name), err)
		return
	}
	defer sub.close()
	visit(sub)
}

// listEntries returns the entries of d, and subtracts their count from remaining. It omits dot-files, credential files,
// backup files and dependency directories.
func (r *reader) listEntries(d dir, remaining *int) []fs.DirEntry {
	entries, err := fs.ReadDir(d.statFS, ".")
	r.reportError(d.path, err)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		if !utf8.ValidString(e.Name()) {
			r.reportError(d.joinPath(strings.ToValidUTF8(e.Name(), "?")), errors.New("has a name that is not UTF-8"))
			return true
		}
		name := e.Name()
		return strings.HasPrefix(name, ".") || drive.IsPrivate(d.joinPath(name)) || drive.IsBackup(name) || drive.IsDependencyDirectory(name)
	})
	if len(entries) > *remaining {
		r.reportError(d.joinPath(entries[*remaining].Name()), fmt.Errorf("is past the limit of %d entries", maxEntries))
		entries = entries[:*remaining]
	}
	*remaining -= len(entries)
	return entries
}

func (r *reader) readSkills(d dir) {
	directoryByName := map[string]string{}
	for _, entry := range r.listEntries(d, new(maxEntries)) {
		if entry.Type() == fs.ModeSymlink {
			r.reportError(d.joinPath(entry.Name()), errLink)
		}
		if !entry.IsDir() {
			continue
		}
		name := path.Join(entry.Name(), SkillFile)
		info, err := fs.Lstat(d.statFS, name)
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("is missing, so this folder is no skill")
		}
		if err != nil {
			r.reportError(d.joinPath(name), err)
			continue
		}
		skill := r.readFile(d, name, info, parseSkill).skill
		if first, ok := directoryByName[skill.Name]; ok {
			r.reportError(d.joinPath(name), fmt.Errorf("has the name %q, which %s already has", skill.Name, first))
		} else if skill.Name != "" {
			r.Skills, directoryByName[skill.Name] = append(r.Skills, skill), skill.Dir
		}
	}
}

// readMemories reads the text files in and under d. Those in LocalDir are answers, unless they are among its memories.
func (r *reader) readMemories(d dir, remaining *int) {
	target, isIncluded := &r.Memories, isMemoryFile
	if strings.HasPrefix(d.path, LocalDir) && !strings.HasPrefix(d.path+"/", LocalMemoriesDir+"/") {
		target, isIncluded = &r.Answers, IsAnswerFile
	}
	for _, entry := range r.listEntries(d, remaining) {
		name := entry.Name()
		if d.joinPath(name) == LocalKnowledgeDir { // its documents are searched, and never pinned
			continue
		} else if entry.IsDir() {
			r.visitSubdirectory(d, name, func(sub dir) { r.readMemories(sub, remaining) })
			continue
		}
		if !isIncluded(name) {
			continue
		}
		if info, err := entry.Info(); err != nil {
			r.reportError(d.joinPath(name), err)
		} else if text := strings.TrimSpace(r.readFile(d, name, info, nil).text); text != "" {
			*target = append(*target, Memory{strings.TrimPrefix(d.joinPath(name), MemoriesDir+"/"), text})
		}
	}
}

// readFile returns a file, from the previous load if it cannot have changed since, and records its diagnostics.
func (r *reader) readFile(d dir, name string, info fs.FileInfo, parse func(path, text string) (Skill, []Problem)) *parsedFile {
	filePath := d.joinPath(name)
	f := r.previousFiles[filePath]
	if r.bytes+min(info.Size(), MaxFileBytes) > maxTextBytes {
		r.reportError(filePath, fmt.Errorf("is past the limit of %d bytes for an agent's skills and memories", maxTextBytes))
		return &parsedFile{}
	}
	if !f.isUnchanged(info) {
		text, err := readText(d.openFS, name, info)
		if err != nil {
			r.reportError(filePath, err)
			return &parsedFile{}
		}
		old := f
		// Within clockTick of a change, another edit could get the same timestamp, so the file is not cached yet.
		changeTime, ok := drive.ChangeTime(info)
		f = &parsedFile{info: info, isCacheable: ok && r.started.Sub(changeTime) > clockTick, text: text}
		if old != nil && old.text == text {
			f.text, f.skill, f.diagnostics = old.text, old.skill, old.diagnostics
		} else if parse != nil {
			f.skill, f.diagnostics = parse(filePath, text)
		}
	}
	r.files[filePath], r.bytes, r.Diagnostics = f, r.bytes+int64(len(f.text)), append(r.Diagnostics, f.diagnostics...)
	return f
}

// reportError records err as a diagnostic for the file name. It ignores fs.ErrNotExist.
func (r *reader) reportError(name string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot be read: %w", pathErr.Err)
	}
	diagnostic, _ := errors.AsType[*Problem](err)
	r.Diagnostics = append(r.Diagnostics, *cmp.Or(diagnostic, newDiagnostic(name, 1, err.Error())))
}

var errLink = errors.New("is a link, which Roost does not follow here")

// ReadText returns the text of the file name, and fails if any path segment is a symbolic link. Its error completes a
// sentence that starts with the file's name, or is an *fs.PathError.
func ReadText(directory fs.FS, name string) (string, error) {
	info, err := statWithoutLinks(directory, name)
	if err != nil {
		return "", err
	}
	return readText(directory, name, info)
}

// statWithoutLinks returns errLink if any segment of the path name is a symbolic link.
func statWithoutLinks(directory fs.FS, name string) (info fs.FileInfo, err error) {
	var prefix string
	for part := range strings.SplitSeq(name, "/") {
		prefix = path.Join(prefix, part)
		if info, err = fs.Lstat(directory, prefix); err != nil {
			return nil, err
		} else if info.Mode().Type() == fs.ModeSymlink {
			return nil, errLink
		}
	}
	return info, nil
}

func readText(directory fs.FS, name string, info fs.FileInfo) (string, error) {
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		return "", errLink
	case !info.Mode().IsRegular():
		return "", errors.New("is not a file")
	case info.Size() > MaxFileBytes:
		return "", fmt.Errorf("is larger than %d bytes", MaxFileBytes)
	}
	f, err := directory.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, MaxFileBytes))
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || !utf8.Valid(text) || slices.Contains(text, 0) {
		return "", errors.New("is not text that Roost can read; save it as UTF-8")
	}
	return string(text), nil
}

// dir is a directory being read. One on disk is kept open, so that each stat avoids resolving the full path.
type dir struct {
	statFS fs.FS
	openFS fs.FS    // the caller's, which unlike an os.Root does not block on a FIFO
	root   *os.Root // may be nil
	path   string   // relative to the agent's directory
}

func openRootDirectory(directory fs.FS) (dir, error) {
	d := dir{statFS: directory, openFS: directory, path: "."}
	onDisk, ok := directory.(interface{ OpenRoot() (*os.Root, error) })
	if !ok {
		_, err := fs.Stat(directory, ".")
		return d, err
	}
	var err error
	if d.root, err = onDisk.OpenRoot(); err == nil {
		d.statFS = d.root.FS()
	} else if errno, ok := errors.AsType[syscall.Errno](err); !ok || errno == syscall.ENOTDIR {
		err = fmt.Errorf("%w: %w", fs.ErrNotExist, err) // the path is a file, or a link out of the drive
	}
	return d, err
}

func (d dir) openSubdirectory(name string, info fs.FileInfo) (sub dir, err error) {
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		return sub, errLink
	case !info.IsDir():
		return sub, errors.New("is not a folder")
	}
	sub.path = d.joinPath(name)
	sub.openFS, err = fs.Sub(d.openFS, name)
	sub.statFS = sub.openFS
	if err == nil && d.root != nil {
		if sub.root, err = d.root.OpenRoot(name); err == nil {
			sub.statFS = sub.root.FS()
		}
	}
	return sub, err
}

func (d dir) joinPath(name string) string { return path.Join(d.path, name) }

func (d dir) close() {
	if d.root != nil {
		_ = d.root.Close()
	}
}
