package extract_test

import (
	"bytes"
	"crypto/md5"
	"crypto/rc4"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

func TestPDFText(t *testing.T) {
	doc := mustExtract(t, extractor, "a.pdf", extracttest.BuildPDF(
		"one (1)\ntwo", "", "nul\x00byte", "hyphen-\nated well-known", "café 日本語 😀"))
	assertPages(t, doc, []extract.Page{
		{Text: "one (1)\ntwo"}, {}, {Text: "nulbyte"}, {Text: "hyphenated well-known"}, {Text: "café 日本語 😀"},
	}...)
	if len(doc.Notes) != 0 {
		t.Errorf("a blank page was noted: %q", doc.Notes)
	}
}

func TestVerticalTextInNonEmbeddedFont(t *testing.T) {
	var f extracttest.File
	f.AddPage(`/Font << /F << /Type /Font /Subtype /Type0 /BaseFont /Mincho /Encoding /UniJIS-UCS2-V
		/DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /Mincho
		/CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >> >>`,
		f.AddStream("", []byte("BT /F 12 Tf 500 700 Td <65e5672c8a9e> Tj -20 0 Td <7e2666f8> Tj ET")))
	text := mustExtract(t, extractor, "a.pdf", f.Bytes()).Pages[0].Text
	if strings.Join(strings.Fields(text), "") != "日本語縦書" {
		t.Errorf("got %q", text)
	}
}

// addScannedPage adds a page that is one image, with a label outside its edge.
func addScannedPage(f *extracttest.File) {
	addImagePage(f, 1, 1, []byte{0}, "")
}

// addImagePage adds a grayscale image page, with footer at the bottom and a label outside the page bounds.
func addImagePage(f *extracttest.File, width, height int, pixels []byte, footer string) {
	image := f.AddStream(fmt.Sprintf("/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceGray /BitsPerComponent 8",
		width, height), pixels)
	f.AddPage("/XObject << /I "+image+" >> /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Courier >> >>",
		f.AddStream("", []byte("q 612 0 0 792 0 0 cm /I Do Q BT /F 10 Tf 0 900 Td (label) Tj 300 -870 Td ("+footer+") Tj ET")))
}

func TestScannedPagesAddNote(t *testing.T) {
	var f extracttest.File
	addScannedPage(&f)
	f.AddText("typed")
	addScannedPage(&f)
	addImagePage(&f, 1, 1, []byte{0}, "Page 4")
	doc := mustExtract(t, extractor, "a.pdf", f.Bytes())
	if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "pages 1, 3–4. To read such pages, install tesseract") {
		t.Errorf("notes: %q", doc.Notes)
	}
}

func TestScanWithoutTesseractIsUnavailable(t *testing.T) {
	var f extracttest.File
	addScannedPage(&f)
	addImagePage(&f, 1, 1, []byte{0}, "Page 2")
	_, err := extractor.Extract(t.Context(), "a.pdf", f.Bytes())
	assertErrorKind(t, err, apperr.Unavailable, "install tesseract")
}

func TestFormObjectIsScanOnlyWithImage(t *testing.T) {
	var f extracttest.File
	for _, content := range []string{
		"0 0 612 792 re S BT /R 10 Tf 50 700 Td (framed) Tj ET", "612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI", "",
	} {
		form := f.AddStream("/Subtype /Form /BBox [0 0 612 792] /Resources << "+helvetica+" >>", []byte(content))
		f.AddPage("/XObject << /X "+form+" >>", f.AddStream("", []byte("/X Do")))
	}
	doc := mustExtract(t, extractor, "a.pdf", f.Bytes())
	if doc.Pages[0].Text != "framed" || len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "on page 2.") {
		t.Errorf("text %q, notes %q", doc.Pages[0].Text, doc.Notes)
	}
}

func TestHyphensAtLineEnds(t *testing.T) {
	doc := mustExtract(t, extractor, "a.pdf", extracttest.BuildPDF(
		"a non-linear database, long in term, of data with a base",
		"non-\nlinear data-\nbase long-\nterm infor-\nmation anti-\nAmerican COVID-\n19"))
	if expected := "non-linear database long-term information anti-American COVID-19"; doc.Pages[1].Text != expected {
		t.Errorf("got %q", doc.Pages[1].Text)
	}
}

func TestTextIsNormalizedToLogicalOrder(t *testing.T) {
	// A PDF stores right-to-left text in visual order.
	toVisualOrder := func(s string) string { r := []rune(s); slices.Reverse(r); return string(r) }
	for drawn, expected := range map[string]string{
		"oﬃce ﬁnal ⼈⼝":                                                               "office final 人口",
		toVisualOrder("مرحبا بكم في المكتبة"):                                        "مرحبا بكم في المكتبة",
		toVisualOrder("\uFEB3\uFEFC\uFEE1 \uFEDB\uFE98\uFE8E\uFE8F"):                 "سلام كتاب",
		toVisualOrder("اليوم") + " Roost Server 2024 " + toVisualOrder("صدر برنامج"): "صدر برنامج Roost Server 2024 اليوم",
		"the words " + toVisualOrder("שלום עולם") + " are a greeting":                "the words שלום עולם are a greeting",
	} {
		if actual := mustExtract(t, extractor, "a.pdf", extracttest.BuildPDF(drawn)).Pages[0].Text; actual != expected {
			t.Errorf("got %+q, expected %+q", actual, expected)
		}
	}
}

// Browsers draw Arabic from the left, with each joined letter in an ActualText span.
func TestArabicWithActualTextSpans(t *testing.T) {
	content := []byte("BT /ReversedChars BMC /R 10 Tf 50 700 Td")
	for _, letters := range []string{"062f", "062c", "0648", "064a", "0020", "06440627"} {
		content = fmt.Appendf(content, " /Span << /ActualText <feff%s> >> BDC (n) Tj EMC", letters)
	}
	var f extracttest.File
	f.AddPage(helvetica, f.AddStream("", append(content, " EMC ET"...)))
	assertPages(t, mustExtract(t, extractor, "a.pdf", f.Bytes()), extract.Page{Text: "لا يوجد"})
}

const helvetica = "/Font << /R << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> " +
	"/B << /Type /Font /Subtype /Type1 /BaseFont /Helvetica-Bold >> >>"

func TestTwoColumns(t *testing.T) {
	var f extracttest.File
	f.AddPage(helvetica, f.AddStream("", []byte("BT /R 10 Tf 12 TL 50 700 Td (left one) Tj (left two) ' ET "+
		"BT 320 700 Td (right one) Tj (right two) ' ET")))
	assertPages(t, mustExtract(t, extractor, "a.pdf", f.Bytes()),
		extract.Page{Text: "left one\nleft two\nright one\nright two"})
}

func TestFontWithoutUnicodeMapAddsNote(t *testing.T) {
	var f extracttest.File
	f.AddText("typed")
	f.AddPage(`/Font << /F << /Type /Font /Subtype /Type0 /BaseFont /Subset /Encoding /Identity-H
		/DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Subset
		/CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> >>] >> >>`,
		f.AddStream("", []byte("BT /F 12 Tf 50 700 Td <0037004b004c00560003004c005600030057004800 5b0057> Tj ET")))
	doc := mustExtract(t, extractor, "a.pdf", f.Bytes())
	if doc.Pages[1].Text != "" || len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "page 2 is left out") {
		t.Errorf("text %q, notes %q", doc.Pages[1].Text, doc.Notes)
	}
}

func TestFilledFormFields(t *testing.T) {
	var f extracttest.File
	var widgets []string
	for _, field := range []string{
		"/FT /Tx /T (f1) /TU (City) /V (Lisbon)", "/FT /Tx /T (Unfilled)",
		"/FT /Ch /Ff 131072 /T (Size) /Opt [(Small) (Large)] /V (Large)",
		"/FT /Btn /T (Agreed) /V /Yes /AS /Yes /AP << /N << /Yes " + f.AddStream("", nil) + " >> >>",
	} {
		widgets = append(widgets, f.Add("<< /Type /Annot /Subtype /Widget /Rect [50 50 200 70] "+field+" >>"))
	}
	fields := strings.Join(widgets, " ")
	f.Catalog, f.PageEntries = "/AcroForm << /Fields ["+fields+"] >>", "/Annots ["+fields+"]"
	f.AddText("Order")
	assertPages(t, mustExtract(t, extractor, "a.pdf", f.Bytes()),
		extract.Page{Text: "Order\nCity: Lisbon\nSize: Large\nAgreed: checked"})
}

// buildEncryptedPDF follows revision 2 of the standard security handler (ISO 32000-1, 7.6.3).
func buildEncryptedPDF(userPassword, text string) []byte {
	const padding = "\x28\xBF\x4E\x5E\x4E\x75\x8A\x41\x64\x00\x4E\x56\xFF\xFA\x01\x08" +
		"\x2E\x2E\x00\xB6\xD0\x68\x3E\x80\x2F\x0C\xA9\xFE\x64\x53\x69\x7A"
	padPassword := func(password string) string { return (password + padding)[:32] }
	hashPrefix := func(s string, n int) string { sum := md5.Sum([]byte(s)); return string(sum[:n]) }
	encryptRC4 := func(key, plain string) []byte {
		cipher, _ := rc4.NewCipher([]byte(key))
		out := []byte(plain)
		cipher.XORKeyStream(out, out)
		return out
	}
	owner := encryptRC4(hashPrefix(padPassword("owner"), 5), padPassword(userPassword))
	key := hashPrefix(padPassword(userPassword)+string(owner)+"\xC0\xFF\xFF\xFF"+"id", 5) // permissions -64: no copying
	f := extracttest.File{Encrypt: func(object int, stream []byte) []byte {
		return encryptRC4(hashPrefix(key+string([]byte{byte(object), 0, 0, 0, 0}), 10), string(stream))
	}}
	f.AddText(text)
	f.Trailer = "/ID [(id) (id)] /Encrypt " +
		f.Add(fmt.Sprintf("<< /Filter /Standard /V 1 /R 2 /P -64 /O <%x> /U <%x> >>", owner, encryptRC4(key, padding)))
	return f.Bytes()
}

func TestPDFWithOnlyOwnerPasswordIsReadable(t *testing.T) {
	assertPages(t, mustExtract(t, extractor, "a.pdf", buildEncryptedPDF("", "secret")), extract.Page{Text: "secret"})
}

func TestUnreadablePDF(t *testing.T) {
	for substring, data := range map[string][]byte{
		"corrupt":          []byte("%PDF-1.7\nnonsense"),
		"cut short":        extracttest.BuildPDF("text")[:100],
		"holds no text":    extracttest.BuildPDF(""),
		"needs a password": buildEncryptedPDF("user", "secret"),
		"DRM":              bytes.Replace(buildEncryptedPDF("", "secret"), []byte("/Standard"), []byte("/Vendor12"), 1),
	} {
		t.Run(substring, func(t *testing.T) {
			_, err := extractor.Extract(t.Context(), "a.pdf", data)
			assertErrorKind(t, err, apperr.Invalid, substring)
		})
	}
}

func TestLimitErrorsIncludeSettingName(t *testing.T) {
	pdf := extracttest.BuildPDF("one", "two", "three")
	for _, c := range []struct {
		setting string
		cfg     extract.Config
		data    []byte
	}{
		{"ROOST_MAX_PAGES", extract.Config{MaxPages: 2}, pdf},
		{"ROOST_MAX_PAGES", extract.Config{MaxPages: 1}, []byte("# a\nb\n# c\nd")},
		{"ROOST_MAX_UNPACKED_BYTES", extract.Config{MaxUnpacked: 10}, pdf},
		{"ROOST_MAX_UNPACKED_BYTES", extract.Config{MaxUnpacked: 3}, []byte("four")},
		{"ROOST_PARSE_TIMEOUT", extract.Config{Timeout: time.Nanosecond}, pdf},
		{"ROOST_PARSE_MEMORY", extract.Config{MaxMemory: 1 << 20}, pdf},
	} {
		t.Run(c.setting, func(t *testing.T) {
			e := extract.New(c.cfg)
			defer e.Close()
			_, err := e.Extract(t.Context(), "a.md", c.data)
			assertErrorKind(t, err, apperr.TooLarge, c.setting)
		})
	}
}
