package extract_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

// extractor has the default limits. Tests share it because starting a PDF worker takes longer than most of them do.
var extractor *extract.Extractor

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	extractor = extract.New(extract.Config{})
	defer extractor.Close()
	m.Run()
}

func encodeText(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func mustExtract(t testing.TB, e *extract.Extractor, name string, data []byte) *extract.Document {
	t.Helper()
	doc, err := e.Extract(t.Context(), name, data)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func assertErrorKind(t *testing.T, err error, kind apperr.Kind, substring string) {
	t.Helper()
	if apperr.KindOf(err) != kind || !strings.Contains(err.Error(), substring) {
		t.Fatalf("got error %v of kind %q, expected %q with %q", err, apperr.KindOf(err), kind, substring)
	}
}

func assertPages(t *testing.T, doc *extract.Document, expected ...extract.Page) {
	t.Helper()
	if !slices.Equal(doc.Pages, expected) {
		t.Errorf("pages:\n  actual %q\nexpected %q", doc.Pages, expected)
	}
}

func TestFormatsAndEncodings(t *testing.T) {
	utf16LE := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	utf16BE := unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	padding := "<!--" + strings.Repeat("x", 1500) + "-->"
	for _, c := range []struct{ description, name, data, format, text string }{
		{"UTF-8 mark", "a.txt", "\uFEFFcafé", "text", "café"},
		{"UTF-16LE", "a.txt", encodeText(t, utf16LE, "café 😀\r\n"), "text", "café 😀\n"},
		{"UTF-16BE", "a.md", encodeText(t, utf16BE, "日本語"), "markdown", "日本語"},
		{"line ends and NUL", "a.log", "one\r\ntwo\rthr\x00ee", "text", "one\ntwo\nthree"},
		{"colour codes", "a.log", "\x1b[1;32mok\x1b[0m done", "text", "ok done"},
		{"literal U+FFFD", "a.txt", "a \uFFFD b", "text", "a \uFFFD b"},
		{"prose about PDF", "a.txt", "It starts with %PDF-1.4.", "text", "It starts with %PDF-1.4."},
		{"Markdown that opens with a tag", "a.md", "<div>x</div>", "markdown", "<div>x</div>"},
		{"text that opens with a tag", "a.txt", "<b> is bold", "text", "<b> is bold"},
		{"a page under another name", "a.txt", "<!DOCTYPE html><p>hi", "html", "hi"},
		{"a fragment with no name", "", "<p>hi</p>", "html", "hi"},
		{"a page in UTF-16", "a", encodeText(t, utf16LE, "<html><p>é"), "html", "é"},
		{"UTF-8 after a kilobyte of ASCII", "a.html", padding + "café", "html", "café"},
		{"declared Latin-1", "a.HTM", "<meta charset=iso-8859-1>caf\xe9", "html", "café"},
		{"declared Shift-JIS", "a.html", encodeText(t, japanese.ShiftJIS, "<meta charset=shift_jis>日本語"), "html", "日本語"},
		{"declared in XML", "a.xml", "<?xml encoding='latin1'?>\xe9", "text", "<?xml encoding='latin1'?>é"},
		{"BOM overrides meta charset", "a.html", "\uFEFF<meta charset=iso-8859-1>café", "html", "café"},
		{"a PDF under another name", "a.txt", string(extracttest.BuildPDF("hi")), "pdf", "hi"},
		{"a PDF after junk", "a", "Status: 200\n\n" + string(extracttest.BuildPDF("hi")), "pdf", "hi"},
	} {
		t.Run(c.description, func(t *testing.T) {
			doc := mustExtract(t, extractor, c.name, []byte(c.data))
			if doc.Format != c.format {
				t.Errorf("format %q, expected %q", doc.Format, c.format)
			}
			assertPages(t, doc, extract.Page{Text: c.text})
		})
	}
}

func TestUnreadableText(t *testing.T) {
	randomBytes := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(randomBytes)
	unmarked := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	for _, c := range []struct{ description, name, data, substring string }{
		{"empty", "a.pdf", "", "is empty"},
		{"blank", "a.txt", " \r\n\t", "no text"},
		{"only a script", "a.html", "<script>run()</script>", "no text"},
		{"junk", "a.txt", string(randomBytes), "binary"},
		{"unmarked UTF-16", "a.txt", encodeText(t, unmarked, "hello"), "UTF-16"},
		{"Windows-1252", "a.csv", encodeText(t, charmap.Windows1252, "café"), "Save it as UTF-8"},
		{"Shift-JIS", "a.md", encodeText(t, japanese.ShiftJIS, "日本語"), "encoding"},
		{"GBK", "a.csv", "\xd0\xd5\xc3\xfb,\xc4\xea\xc1\xe4\n", "CSV UTF-8"},
		{"undeclared HTML", "a.html", "<p>caf\xe9 au lait", "encoding"},
		{"misdeclared HTML", "a.html", "<meta charset=shift_jis>\x81 \xff", "encoding"},
		{"truncated UTF-16", "a.txt", "\xff\xfea\x00b", "encoding"},
	} {
		t.Run(c.description, func(t *testing.T) {
			_, err := extractor.Extract(t.Context(), c.name, []byte(c.data))
			assertErrorKind(t, err, apperr.Invalid, c.substring)
		})
	}
}

func TestTextWithPDFExtensionAddsNote(t *testing.T) {
	doc := mustExtract(t, extractor, "a.pdf", []byte("Access denied"))
	if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "named as a PDF") {
		t.Errorf("notes: %q", doc.Notes)
	}
}

func TestMarkdownSections(t *testing.T) {
	expected := []extract.Page{
		{Text: "---\ntitle: x\n---\nPreface\n\n"},
		{Text: "# Guide\n\n## C# ##\n````sh\n# a comment\n```\n# still code\n````\n#hashtag\n\n", Locator: "C#"},
		{Text: "Underlined\n---\n- item\n---\n1. ```\n   # code\n   ```\n\n    # indented\n", Locator: "Underlined"},
		{Text: "### Last\nend", Locator: "Last"},
	}
	assertPages(t, mustExtract(t, extractor, "a.md", []byte(joinPageText(expected))), expected...)
}

func TestHTMLSections(t *testing.T) {
	doc, err := extract.HTML([]byte(`<title>Shop</title><style>p{}</style><script>a = "<p>no"</script><script src="x"/>
		<nav><a>Home</a><a>Help</a></nav><template><p>unused</template>
		<h1>Prices</h1><h2>Fruit &amp; <b>veg</b><a>&para;</a></h2><p>Fr<i>esh</i>
		daily<br>caf`+"\xe9"+` <img alt="a pear"></p>
		<table><tr><th>Item<th>Note<th>Price<tr><td><p>Fig</p><td><td>3</table>
		<h2>Steps</h2><ol start=4><li>Wash<ul><li>twice</ul><li><p>Eat</ol><pre>a
  b</pre><noscript><p>No scripts</p></noscript>`), "text/html; charset=windows-1252")
	if err != nil {
		t.Fatal(err)
	}
	assertPages(t, doc,
		extract.Page{Text: "Shop\n\nHome Help"},
		extract.Page{
			Text:    "Prices\n\nFruit & veg¶\n\nFresh daily\ncafé a pear\n\nItem | Note | Price\nItem: Fig | Price: 3",
			Locator: "Fruit & veg",
		},
		extract.Page{Text: "Steps\n\n4. Wash\n- twice\n\n5. Eat\n\na\n  b\n\nNo scripts", Locator: "Steps"})
}

func TestLongTextIsSplitWithoutLoss(t *testing.T) {
	lines := strings.Repeat(strings.Repeat("x", 63)+"\n", 300)
	assertPages(t, mustExtract(t, extractor, "a.txt", []byte(lines)),
		extract.Page{Text: lines[:256*64], Locator: "lines 1–256"},
		extract.Page{Text: lines[256*64:], Locator: "lines 257–300"})

	unbroken := strings.Repeat("語", 20_000)
	doc := mustExtract(t, extractor, "a.txt", []byte(unbroken))
	if len(doc.Pages) != 4 || joinPageText(doc.Pages) != unbroken || !utf8.ValidString(doc.Pages[0].Text) {
		t.Errorf("%d pages do not add up to the text", len(doc.Pages))
	}
}

func joinPageText(pages []extract.Page) string {
	var builder strings.Builder
	for _, page := range pages {
		builder.WriteString(page.Text)
	}
	return builder.String()
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"a\n===\n```\n# b\n```\n# c\n", "---\na\n---\nb\n--\n", "\xff\xfea\x00",
		"<meta charset=gbk><h1>a&#0;</h1><ol><li><table><td>b<pre>&#13;<img alt='&#2;'>",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(string(data), "%PDF-") {
			return
		}
		for _, name := range []string{"a.txt", "a.md", "a.html"} {
			doc, err := extractor.Extract(t.Context(), name, data)
			if assertInvariants(t, doc, err); err != nil {
				assertErrorKind(t, err, apperr.Invalid, "The file")
				continue
			}
			if doc.Format != "markdown" || bytes.ContainsAny(data, "|<") { // tables are rewritten
				continue
			}
			if plain, _ := extractor.Extract(t.Context(), "a.txt", data); plain != nil && plain.Format == "text" &&
				joinPageText(doc.Pages) != joinPageText(plain.Pages) {
				t.Fatalf("Markdown changed the text: %q", doc.Pages)
			}
		}
	})
}
