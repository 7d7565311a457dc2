package backup

import (
	"archive/tar"
	"bytes"
	"io"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// buildArchive returns a small archive, with extraHeaders before its manifest.
func buildArchive(t testing.TB, extraHeaders ...tar.Header) []byte {
	t.Helper()
	var archive bytes.Buffer
	requireNoError := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := newWriter(&archive)
	requireNoError(err)
	member, err := w.addContent(tar.Header{Size: 5}, strings.NewReader("hello"))
	requireNoError(err)
	for _, h := range append([]tar.Header{
		{Typeflag: tar.TypeDir, Name: "drives"},
		{Typeflag: tar.TypeLink, Name: "drives/a", Linkname: member},
		{Typeflag: tar.TypeSymlink, Name: "drives/link", Linkname: "elsewhere"},
	}, extraHeaders...) {
		requireNoError(w.tar.WriteHeader(&h))
	}
	requireNoError(w.addMember("rows/t/1", []byte(`["a","b","c"]`+"\n"+`[1,{"bytes":"AA=="},null]`+"\n")))
	requireNoError(w.addMember(manifestName, []byte(`{"rows":1,"files":2,"vault_proof":"AA=="}`)))
	requireNoError(w.close())
	return archive.Bytes()
}

func TestInspectDetectsTruncationAndBitFlips(t *testing.T) {
	archive := buildArchive(t)
	if _, err := inspectArchive(t.Context(), bytes.NewReader(archive)); err != nil {
		t.Fatal(err)
	}
	for n := range archive {
		if _, err := inspectArchive(t.Context(), bytes.NewReader(archive[:n])); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("the first %d of %d bytes: %v", n, len(archive), err)
		}
		flipped := bytes.Clone(archive)
		flipped[n] ^= 1 << (n % 8)
		_, err := inspectArchive(t.Context(), bytes.NewReader(flipped))
		if err == nil && !bytes.Equal(decompressArchive(t, flipped), decompressArchive(t, archive)) {
			t.Errorf("a flipped bit in byte %d passed", n)
		}
	}
}

func decompressArchive(t testing.TB, archive []byte) []byte {
	decoder, err := zstd.NewReader(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	tarData, err := io.ReadAll(decoder)
	if err != nil {
		t.Fatal(err)
	}
	return tarData
}

func TestInspectRejectsInvalidPaths(t *testing.T) {
	for _, name := range []string{
		"../x", "/x", "drives/../x", "drives/..", "drives/link/x", "drives/a/x", "drives/a", "drives/none/x", "secret.key",
		"roost.db", "blobs/../x", ".",
	} {
		for _, kind := range []byte{tar.TypeDir, tar.TypeLink, tar.TypeSymlink} {
			_, err := inspectArchive(t.Context(), bytes.NewReader(buildArchive(t, tar.Header{Typeflag: kind, Name: name, Linkname: "content/0"})))
			if err == nil || !strings.Contains(err.Error(), "invalid entry path") {
				t.Errorf("%q of type %c: %v", name, kind, err)
			}
		}
	}
}

// FuzzInspect mutates the tar data and not its zstd frame, whose checksum would reject nearly every input.
func FuzzInspect(f *testing.F) {
	f.Add(decompressArchive(f, buildArchive(f)))
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, tarData []byte) {
		x, err := inspectArchive(t.Context(), bytes.NewReader(encoder.EncodeAll(tarData, nil)))
		if err != nil {
			return
		}
		for name := range x.kinds {
			if !filepath.IsLocal(name) || x.kinds[path.Dir(name)] == tar.TypeSymlink {
				t.Errorf("accepted %q", name)
			}
		}
	})
}
