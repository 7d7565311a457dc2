//go:build services

package extract_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

func newLibreOfficeExtractor(t *testing.T, cfg extract.Config) *extract.Extractor {
	cfg.LibreOffice = "soffice"
	e := extract.New(cfg)
	t.Cleanup(e.Close)
	return e
}

// saveWithLibreOffice returns a flat OpenDocument file as LibreOffice saves it with extension. dir holds its profile.
func saveWithLibreOffice(t *testing.T, dir, kind, body, extension string) []byte {
	t.Helper()
	return convertWithLibreOffice(t, dir, "document.xml", []byte(buildODFXML("document", kind, body)), extension)
}

// convertWithLibreOffice returns content, a file whose name is "document" and an extension, in the format of extension.
func convertWithLibreOffice(t *testing.T, dir, name string, content []byte, extension string) []byte {
	t.Helper()
	const settings = `<oor:items xmlns:oor="http://openoffice.org/2001/registry"><item oor:path="/org.openoffice.Setup/Product">` +
		`<prop oor:name="ooSetupLastVersion"><value>999.0</value></prop></item></oor:items>` // skips slow self-tests
	source := filepath.Join(dir, name)
	if err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "user"), 0o700),
		os.WriteFile(filepath.Join(dir, "user", "registrymodifications.xcu"), []byte(settings), 0o600),
		os.WriteFile(source, content, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "soffice", "-env:UserInstallation=file://"+dir, "--headless",
		"--convert-to", extension, "--outdir", dir, source).CombinedOutput()
	data, readErr := os.ReadFile(filepath.Join(dir, "document."+extension))
	if err != nil || readErr != nil {
		t.Fatalf("%v, %v: %s", err, readErr, output)
	}
	return data
}

func TestFilesThatLibreOfficeSaves(t *testing.T) {
	t.Parallel()
	e, dir := newLibreOfficeExtractor(t, extract.Config{}), t.TempDir()
	for _, c := range []struct {
		kind, body string
		extensions []string
		expected   []string
	}{
		{"text", odtBody, []string{"odt", "doc", "rtf"}, []string{
			"10¹² cycles of CO₂, 50 µg.", "Notice is ~~30~~ 60 days", "Calendar days.", "[this form](https://example.com/form)",
			"3. Pay\n  3.a) Cash", "4. Leave", "North | 12\nNorth | 7",
		}},
		{"spreadsheet", odsBody, []string{"ods", "xls"}, []string{"Item | Count\nGaskets | 41\nValves | 2.5"}},
		{"presentation", odpBody, []string{"odp", "ppt"}, []string{"First\n\nLast"}},
	} {
		for _, extension := range c.extensions {
			data := saveWithLibreOffice(t, dir, c.kind, c.body, extension)
			doc := mustExtract(t, e, "misnamed.txt", data)
			var text strings.Builder
			for _, page := range doc.Pages {
				text.WriteString(page.Text + "\n")
			}
			for _, expected := range c.expected {
				if doc.Format != extension || !strings.Contains(text.String(), expected) {
					t.Errorf("%s was read as %s, expected %q in %q", extension, doc.Format, expected, text.String())
				}
			}
			_, err := e.Extract(t.Context(), "a."+extension, data[:len(data)/2])
			assertErrorKind(t, err, apperr.Invalid, "damaged")
		}
	}
}

func TestDateFieldsKeepTheirSavedResults(t *testing.T) {
	t.Parallel()
	e := newLibreOfficeExtractor(t, extract.Config{})
	rtf := `{\rtf1 Dated {\field{\*\fldinst DATE \\@ "yyyy"}{\fldrslt 2009}}\par}`
	assertPages(t, mustExtract(t, e, "a", []byte(rtf)), extract.Page{Text: "Dated 2009"})

	doc := saveWithLibreOffice(t, t.TempDir(), "text", `<text:p>Dated <text:date/></text:p>`, "doc")
	result := regexp.MustCompile("\x14\x00((?:[0-9/.-]\x00)+)\x15").FindSubmatch(doc)[1] // in UTF-16, between the field's marks
	copy(result, strings.Repeat("7\x00", len(result)))
	assertPages(t, mustExtract(t, e, "a", doc), extract.Page{Text: "Dated " + strings.Repeat("7", len(result)/2)})
}

func TestConversionFailures(t *testing.T) {
	t.Parallel()
	rtf := []byte(`{\rtf1 ` + strings.Repeat(`Some words.\par `, 20_000) + "}")
	for _, c := range []struct {
		cfg       extract.Config
		data      []byte
		kind      apperr.Kind
		substring string
	}{
		{extract.Config{}, buildCompoundFile("Workbook", "\x09\x08\x10\x00\x00\x06\x05\x00"+strings.Repeat("\x00", 12)+
			"\x2f\x00\x36\x00\x01\x00\x01\x00\x01\x00"+strings.Repeat("k", 48)), apperr.Invalid, "password"},
		{extract.Config{Timeout: 50 * time.Millisecond}, rtf, apperr.TooLarge, "ROOST_PARSE_TIMEOUT"},
		{extract.Config{MaxMemory: 40 << 20}, rtf, apperr.TooLarge, "ROOST_PARSE_MEMORY"},
		{extract.Config{MaxUnpacked: 1000}, []byte(`{\rtf1 a}`), apperr.TooLarge, "ROOST_MAX_UNPACKED_BYTES"},
	} {
		_, err := newLibreOfficeExtractor(t, c.cfg).Extract(t.Context(), "a", c.data)
		assertErrorKind(t, err, c.kind, c.substring)
	}
}

func TestConversionReadsNoLinkedFile(t *testing.T) {
	t.Parallel()
	linked := filepath.Join(t.TempDir(), "linked.txt")
	if err := os.WriteFile(linked, []byte("linked text"), 0o644); err != nil {
		t.Fatal(err)
	}
	rtf := []byte(`{\rtf1 {\field{\*\fldinst INCLUDETEXT "PATH"}{\fldrslt cached text}}\par}`)
	doc := mustExtract(t, newLibreOfficeExtractor(t, extract.Config{}), "a", bytes.ReplaceAll(rtf, []byte("PATH"), []byte(linked)))
	assertPages(t, doc, extract.Page{Text: "cached text"})
}

func TestXLSB(t *testing.T) {
	t.Parallel()
	buildRecord := func(kind rune, content string) string { // [MS-XLSB] 2.1.4
		return string(append(binary.AppendUvarint(nil, uint64(kind)), byte(len(content)))) + content
	}
	encodeString := func(text string) string {
		return string(binary.LittleEndian.AppendUint32(nil, uint32(len(text)))) + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	}
	buildRelations := func(link string) string {
		return strings.Replace(extracttest.BuildRelations(link), ">", ` xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`, 1)
	}
	data := extracttest.Parts{
		"[Content_Types].xml": `<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">` +
			`<Default Extension="bin" ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"/></Types>`,
		"_rels/.rels":                buildRelations("officeDocument=xl/workbook.bin"),
		"xl/_rels/workbook.bin.rels": buildRelations("worksheet=sheet.bin"),
		"xl/workbook.bin": buildRecord(131, "") + buildRecord(143, "") +
			buildRecord(156, "\x00\x00\x00\x00\x01\x00\x00\x00"+encodeString("r0")+encodeString("Stock")) + buildRecord(144, "") + buildRecord(132, ""),
		"xl/sheet.bin": buildRecord(129, "") + buildRecord(145, "") + buildRecord(0, strings.Repeat("\x00", 17)) +
			buildRecord(6, strings.Repeat("\x00", 8)+encodeString("Gaskets")) + buildRecord(146, "") + buildRecord(130, ""),
	}.Zip()
	assertPages(t, mustExtract(t, newLibreOfficeExtractor(t, extract.Config{}), "a", data), extract.Page{Locator: "Stock, row 1", Text: "Gaskets\n"})
}

func TestDOCThatEndsWithATable(t *testing.T) {
	t.Parallel()
	const schemas = "http://schemas.openxmlformats.org/"
	source := extracttest.Parts{
		"[Content_Types].xml": `<Types xmlns="` + schemas + `package/2006/content-types"><Override PartName="/word/document.xml" ` +
			`ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>`,
		"_rels/.rels": `<Relationships xmlns="` + schemas + `package/2006/relationships"><Relationship Id="r0" Type="` + schemas +
			`officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>`,
		"word/document.xml": `<document xmlns="` + schemas + `wordprocessingml/2006/main"><body><tbl><tr><tc><p><r><t>40</t></r></p></tc>` +
			"<tc><p><r><t>50</t></r></p></tc></tr></tbl><sectPr/></body></document>",
	}
	doc := convertWithLibreOffice(t, t.TempDir(), "document.docx", source.Zip(), "doc")
	if !bytes.Contains(doc, []byte(encodeUTF16("50\a\a\x00"))) {
		t.Fatal("the fixture has a paragraph after its table")
	}
	assertPages(t, mustExtract(t, newLibreOfficeExtractor(t, extract.Config{}), "a", doc), extract.Page{Text: "40 | 50"})
}

func TestMSGWithOnlyAnRTFBody(t *testing.T) {
	t.Parallel()
	message := newMSGFixture()
	delete(message, "__substg1.0_1000001F")
	delete(message, "__substg1.0_10130102")
	message["__substg1.0_10090102"] = `12345678MELA1234{\rtf1 Notice is {\strike 30}60 days}`
	body := mustExtract(t, newLibreOfficeExtractor(t, extract.Config{}), "a", message.encodeStorage()).Pages[0].Text
	if !strings.HasSuffix(body, "\n\nNotice is ~~30~~60 days") {
		t.Errorf("the RTF body is missing from %q", body)
	}
}
