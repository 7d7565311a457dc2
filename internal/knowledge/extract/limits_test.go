package extract_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

// rewriteZipHeaders repacks the archive in data, applying change to each member's header.
func rewriteZipHeaders(t *testing.T, data []byte, change func(*zip.FileHeader)) []byte {
	t.Helper()
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, member := range r.File {
		change(&member.FileHeader)
		err = errors.Join(err, w.Copy(member))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestRejectionsIdentifyFileFormat(t *testing.T) {
	drm := extracttest.NewBookParts("a")
	drm["META-INF/encryption.xml"] = `<encryption><CipherReference URI="book/part%200.xhtml"/></encryption>`
	truncatedSheet := newSheetFixture()
	truncatedSheet["xl/sheet.xml"] = truncatedSheet["xl/sheet.xml"][:200]
	word := extracttest.BuildDOCX(strings.Repeat("a", 100_000))
	for substring, files := range map[string][][]byte{
		"password":    {rewriteZipHeaders(t, word, func(h *zip.FileHeader) { h.Flags |= 1 })},
		"ZIP archive": {extracttest.Parts{"a.txt": "a"}.Zip()},
		"HEIC":        {[]byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic\xff")},
		"compressed":  {[]byte("\x1f\x8b\x08\x00\x00\x00")},
		"DRM":         {drm.Zip()},
		"no text":     {extracttest.BuildDOCX(), extracttest.BuildXLSX("S"), extracttest.BuildPPTX(""), extracttest.BuildEPUB("")},
		"damaged": {
			word[:len(word)/2], truncatedSheet.Zip(),
			rewriteZipHeaders(t, word, func(h *zip.FileHeader) { h.UncompressedSize64 = min(h.UncompressedSize64, 1000) }),
			extracttest.NewWordParts(strings.Repeat("<p>", 1000) + strings.Repeat("</p>", 1000)).Zip(),
			extracttest.BuildDOCX(strings.Repeat("a", 9<<20)), extracttest.BuildXLSX("S", make([]string, 20_000)),
		},
	} {
		for _, data := range files {
			t.Run(substring, func(t *testing.T) {
				_, err := extractor.Extract(t.Context(), "a.docx", data)
				assertErrorKind(t, err, apperr.Invalid, substring)
			})
		}
	}
}

func TestLimitsApplyToEveryParser(t *testing.T) {
	repeats := extracttest.NewSheetParts("S", strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 1000))
	repeats["xl/strings.xml"] = "<sst><si><t>" + strings.Repeat("a", 10_000) + "</t></si></sst>"
	reread := extracttest.NewSlideParts(strings.Repeat(" ", 100_000))
	reread["ppt/presentation.xml"] = `<presentation>` + strings.Repeat(`<sldId r:id="r0"/>`, 20) + "</presentation>"
	csv := []byte("a,b\n" + repeatNumbered("#,2\n", 50_000))
	for _, c := range []struct {
		setting string
		config  extract.Config
		files   [][]byte
	}{
		{"ROOST_MAX_UNPACKED_BYTES", extract.Config{MaxUnpacked: 500_000}, [][]byte{
			extracttest.BuildDOCX(strings.Repeat("a", 600_000)), repeats.Zip(), reread.Zip(), csv,
		}},
		{"ROOST_PARSE_MEMORY", extract.Config{MaxMemory: 1 << 20}, [][]byte{
			extracttest.BuildDOCX(strings.Repeat("a", 600_000)), extracttest.BuildEPUB(strings.Repeat("a", 600_000)), repeats.Zip(), csv,
		}},
		{"ROOST_MAX_PAGES", extract.Config{MaxPages: 1}, [][]byte{extracttest.BuildPPTX("a", "b"), extracttest.BuildEPUB("a", "b"), csv}},
		{"ROOST_PARSE_TIMEOUT", extract.Config{Timeout: -time.Second}, [][]byte{extracttest.BuildDOCX("a"), csv, []byte("<p>a")}},
	} {
		e := extract.New(c.config)
		t.Cleanup(e.Close)
		for _, data := range c.files {
			t.Run(c.setting, func(t *testing.T) {
				_, err := e.Extract(t.Context(), "", data)
				assertErrorKind(t, err, apperr.TooLarge, c.setting)
			})
		}
	}
}

func TestArchiveJustUnderLimitIsAccepted(t *testing.T) {
	e := extract.New(extract.Config{MaxUnpacked: 500_000})
	t.Cleanup(e.Close)
	mustExtract(t, e, "", extracttest.BuildDOCX(strings.Repeat("a", 499_000)))
}

// delayedCancelContext wraps a cancelled context, and returns nil from the first Err call, which precedes parsing.
type delayedCancelContext struct {
	context.Context
	isChecked bool
}

func (c *delayedCancelContext) Err() error {
	if !c.isChecked {
		c.isChecked = true
		return nil
	}
	return c.Context.Err()
}

func TestCancellationReturnsContextError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := extractor.Extract(&delayedCancelContext{Context: ctx}, "", extracttest.BuildDOCX("a"))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// assertInvariants fails unless err is a rejection or doc satisfies the invariants of Document.
func assertInvariants(t *testing.T, doc *extract.Document, err error) {
	t.Helper()
	if err != nil {
		if kind := apperr.KindOf(err); kind != apperr.Invalid && kind != apperr.TooLarge {
			t.Fatal(err)
		}
		return
	}
	for _, page := range doc.Pages {
		if text := page.Text + page.Locator; !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r") {
			t.Fatalf("page %q", page)
		}
	}
	level := 0
	for _, h := range doc.Outline {
		if h.Level < 1 || h.Level > level+1 || h.Page < 1 || h.Page > len(doc.Pages) {
			t.Fatalf("heading %v after level %d, with %d pages", h, level, len(doc.Pages))
		}
		level = h.Level
	}
}

// FuzzParts changes one member of an archive, since a change to the packed bytes would only fail its checksum.
func FuzzParts(f *testing.F) {
	files := []extracttest.Parts{newWordFixture(), newWordTableFixture(), newSlidesFixture(), newEPUBFixture(), newSheetFixture(), newStyledCellFixture("0.0%;(0)", "2"),
		newWordRunsFixture(), newWordFormFixture(), newWordListsFixture(), newWordObjectsFixture(), newSlideTextFixture(), newSlideLayoutFixture(), newSheetObjectsFixture(),
	}
	for i, parts := range files {
		for j, name := range slices.Sorted(maps.Keys(parts)) {
			f.Add(uint8(i), uint8(j), parts[name])
		}
	}
	f.Fuzz(func(t *testing.T, file, member uint8, content string) {
		parts := maps.Clone(files[int(file)%len(files)])
		parts[slices.Sorted(maps.Keys(parts))[int(member)%len(parts)]] = content
		doc, err := extractor.Extract(t.Context(), "", parts.Zip())
		assertInvariants(t, doc, err)
	})
}

// FuzzContainers mutates what FuzzParts does not: an archive's directory, and the signatures of other formats.
func FuzzContainers(f *testing.F) {
	for _, seed := range [][]byte{extracttest.BuildDOCX("a"), extracttest.BuildXLSX("S", []string{"a"}), extracttest.BuildEPUB("a"), buildCompoundFile("Book", "")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := extractor.Extract(t.Context(), "", bytes.ReplaceAll(data, []byte("%PDF-"), nil))
		if apperr.KindOf(err) != apperr.Unavailable { // a legacy format, which extractor does not convert
			assertInvariants(t, doc, err)
		}
	})
}

func FuzzTables(f *testing.F) {
	f.Add("sep=;\nT\n\na;b\n" + repeatNumbered("\"x\ny\";#\n", 60) + "\nc;d;e\n1;2\";3\n")
	f.Add(`{"a":["\u00e9\ud83d\\"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := extractor.Extract(t.Context(), "a.csv", []byte(strings.ReplaceAll(text, "%PDF-", "")))
		assertInvariants(t, doc, err)
	})
}

// BenchmarkFormats reads each format at two sizes. The time for a record should not grow with their number.
func BenchmarkFormats(b *testing.B) {
	const sentence = "Record # says that the quick brown fox jumps over the lazy dog."
	for _, c := range []struct {
		name      string
		buildFile func(n int) []byte
	}{
		{"docx", func(n int) []byte {
			return extracttest.NewWordParts(repeatNumbered(buildParagraph("", sentence), n)).Zip()
		}},
		{"xlsx", func(n int) []byte {
			parts := newStyledCellFixture("#,##0.00", "0")
			parts["xl/sheet.xml"] = "<worksheet>" +
				repeatNumbered(`<row><c t="str"><v>`+sentence+`</v></c><c><v>#</v></c><c s="1"><v>#.5</v></c></row>`, n) + "</worksheet>"
			return parts.Zip()
		}},
		{"pptx", func(n int) []byte {
			return extracttest.BuildPPTX(slices.Repeat([]string{"Title\n" + sentence}, n/20)...)
		}},
		{"epub", func(n int) []byte {
			return extracttest.BuildEPUB(slices.Repeat([]string{repeatNumbered("<p>"+sentence, 100)}, n/100)...)
		}},
		{"csv", func(n int) []byte { return []byte("Text,Count,Price\n" + repeatNumbered(sentence+",#,#.5\n", n)) }},
		{"json", func(n int) []byte { return []byte("[" + repeatNumbered(`{"caf\u00e9":"`+sentence+`"},`, n) + "0]") }},
	} {
		for _, n := range []int{20_000, 200_000} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				data := c.buildFile(n)
				b.ReportAllocs()
				for b.Loop() {
					mustExtract(b, extractor, "", data)
				}
			})
		}
	}
}
