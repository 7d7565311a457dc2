package definition

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"roost/internal/platform/drive"
)

// countingDir is a drive directory that counts the files opened.
type countingDir struct {
	drive.Dir
	path      string
	openCount int
}

func newCountingDir(t testing.TB) *countingDir {
	data := t.TempDir()
	volume, err := drive.OpenVolume(data)
	if err != nil {
		t.Fatal(err)
	}
	return &countingDir{Dir: volume.Drive("w").Sub("a"), path: filepath.Join(data, "drives/w/a")}
}

func (d *countingDir) Open(name string) (fs.File, error) {
	d.openCount++
	return d.Dir.Open(name)
}

func (d *countingDir) writeFile(t testing.TB, name, text string) {
	name = filepath.Join(d.path, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestCacheDetectsEveryEdit(t *testing.T) {
	directory, cache := newCountingDir(t), Cache{}
	for i := range 200 {
		expected := fmt.Sprintf("v%03d", i)
		directory.writeFile(t, PromptFile, expected)
		directory.writeFile(t, SkillsDir+"/s/SKILL.md", "---\nname: s\ndescription: "+expected+"\n---\n")
		if b, err := cache.Load("a", directory); err != nil || b.Prompt != expected || b.Skills[0].Description != expected {
			t.Fatalf("got %+v, %v, expected %s", b, err, expected)
		}
	}
}

func TestOnlyChangedFilesAreReadAgain(t *testing.T) {
	directory := newCountingDir(t)
	directory.writeFile(t, PromptFile, "old")
	directory.writeFile(t, MemoriesDir+"/m.md", "memory")
	first := newReader(nil)
	first.started = first.started.Add(time.Minute)
	if _, err := first.loadDefinition(directory); err != nil {
		t.Fatal(err)
	}
	// An edit in a later tick that preserves the size and modification time, as cp -p does.
	previous, name := first.files[PromptFile].info, filepath.Join(directory.path, PromptFile)
	for same, deadline := true, time.Now().Add(10*time.Second); same && time.Now().Before(deadline); {
		directory.writeFile(t, PromptFile, "new")
		err := os.Chtimes(name, time.Time{}, previous.ModTime())
		info, statErr := os.Stat(name)
		if err != nil || statErr != nil {
			t.Fatal(err, statErr)
		}
		same = first.files[PromptFile].isUnchanged(info)
	}
	directory.openCount = 0
	if b, err := newReader(first.files).loadDefinition(directory); err != nil || b.Prompt != "new" || len(b.Memories) != 1 || directory.openCount != 1 {
		t.Errorf("got %+v, %v after opening %d files", b, err, directory.openCount)
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	var cache Cache
	var wg sync.WaitGroup
	directory := fstest.MapFS{PromptFile: {Data: []byte(strings.Repeat("a", MaxFileBytes))}}
	for i := range 24 {
		wg.Go(func() {
			if b, err := cache.Load(fmt.Sprint(i%20), directory); err != nil || len(b.Prompt) != MaxFileBytes {
				t.Errorf("got %d bytes, %v", len(b.Prompt), err)
			}
		})
	}
	wg.Wait()
	cache.entries.CleanUp()
	if count := cache.entries.EstimatedSize(); count*MaxFileBytes > maxCachedBytes || count < 10 {
		t.Errorf("the cache has %d entries", count)
	}
}

func TestLinksAreReportedAndNotFollowed(t *testing.T) {
	directory := newCountingDir(t)
	directory.writeFile(t, MemoriesDir+"/.env", "secret")
	directory.writeFile(t, SkillsDir+"/.env", "---\nname: s\ndescription: secret\n---\n")
	directory.writeFile(t, SkillsDir+"/s/notes.md", "")
	for link, target := range map[string]string{MemoriesDir + "/m.md": ".env", SkillsDir + "/s/SKILL.md": "../.env", SkillsDir + "/t": "s"} {
		if err := os.Symlink(target, filepath.Join(directory.path, link)); err != nil {
			t.Fatal(err)
		}
	}
	if b, err := Load(directory); err != nil || b.Skills != nil || b.Memories != nil || len(b.Diagnostics) != 3 {
		t.Errorf("got %+v, %v", b, err)
	}
}

func TestLoadOfNonDirectoryReturnsErrNotExist(t *testing.T) {
	directory := newCountingDir(t)
	directory.writeFile(t, "file", "")
	for _, name := range []string{"file", "file/below", "gone"} {
		if _, err := Load(directory.Sub(name)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	directory := newCountingDir(b)
	directory.writeFile(b, PromptFile, "Be brief.")
	directory.writeFile(b, ConfigFile, `{"tools":["weather"]}`)
	for i := range 48 {
		directory.writeFile(b, fmt.Sprintf("%s/s%d/SKILL.md", SkillsDir, i),
			fmt.Sprintf("---\nname: s%d\ndescription: Use it well.\n---\n%s", i, strings.Repeat("Take a step.\n", 500)))
	}
	var cache Cache
	time.Sleep(clockTick) // files this new are read every time
	for name, load := range map[string]func(fs.FS) (Definition, error){
		"uncached": Load, "cached": func(directory fs.FS) (Definition, error) { return cache.Load("a", directory) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if actual, err := load(directory); err != nil || len(actual.Skills) != 48 {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestEvictFreesCacheEntry(t *testing.T) {
	var c Cache
	if _, err := c.Load("a", fstest.MapFS{"AGENTS.md": {Data: []byte("Be brief.")}}); err != nil || c.entries.EstimatedSize() != 1 {
		t.Fatalf("the cache has %d entries: %v", c.entries.EstimatedSize(), err)
	}
	c.Evict("a")
	if c.entries.CleanUp(); c.entries.WeightedSize() != 0 {
		t.Errorf("%d bytes are cached, expected 0", c.entries.WeightedSize())
	}
}
