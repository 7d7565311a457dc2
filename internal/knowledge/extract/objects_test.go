package extract_test

import (
	"context"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

const packagerStream = "\x30\x00\x00\x00\x02\x00a.html\x00C:\\a.html\x00\x00\x00\x03\x00\x02\x00\x00\x00t\x00\x0b\x00\x00\x00<p>Packaged"

// buildEmbeddingDOCX returns a document that refers twice to the member name.
func buildEmbeddingDOCX(name, element string, content []byte) []byte {
	parts := extracttest.NewWordParts(joinParagraphs(buildRun("", "Body"), element, element))
	parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("oleObject=" + name)
	parts["word/"+name] = string(content)
	return parts.Zip()
}

func TestEmbeddedFiles(t *testing.T) {
	const object, chunk = `<OLEObject r:id="r0"/>`, `<altChunk r:id="r0"/>`
	const page = "MIME-Version: 1.0\nContent-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html; charset=utf-8\n" +
		"Content-Transfer-Encoding: quoted-printable\n\n<p>B=C3=BCro</p>\n--b--\n"
	for expected, data := range map[string][]byte{
		"Packaged": buildEmbeddingDOCX("a.bin", object, buildCompoundFile("\x01Ole10Native", packagerStream)),
		"Zipped":   buildEmbeddingDOCX("a.bin", object, buildCompoundFile("Package", string(extracttest.BuildDOCX("Zipped")))),
		"Portable": buildEmbeddingDOCX("a.bin", object, buildCompoundFile("CONTENTS", string(extracttest.BuildPDF("Portable")))),
		"Büro":     buildEmbeddingDOCX("a.mht", chunk, []byte(page)),
	} {
		assertParagraphs(t, extractAsFormat(t, "docx", data), "Body", expected, expected)
	}
}

func TestEmbeddedFilesLeaveTimeForTheBody(t *testing.T) {
	e := extract.New(extract.Config{Timeout: 8 * time.Hour})
	t.Cleanup(e.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour) // less than a quarter of Timeout
	defer cancel()
	doc, err := e.Extract(ctx, "", buildEmbeddingDOCX("a.txt", `<altChunk r:id="r0"/>`, []byte("Late")))
	if err != nil {
		t.Fatal(err)
	}
	assertParagraphs(t, doc, "Body")
	assertNoteSubstrings(t, doc, "before the timeout")
}

func TestPicturesAreNotedWithoutOCR(t *testing.T) {
	const header = "GIF89a\xe8\x03\xe8\x03\x00\x00\x00" // 1,000 by 1,000 pixels
	for _, element := range []string{`<blip r:embed="r0"/>`, `<imagedata r:id="r0"/>`} {
		assertNoteSubstrings(t, extractAsFormat(t, "docx", buildEmbeddingDOCX("a.gif", element, []byte(header))), "pictures were not read")
	}
}

func FuzzPackagerStream(f *testing.F) {
	f.Add(packagerStream)
	f.Fuzz(func(t *testing.T, stream string) {
		object := buildCompoundFile("\x01Ole10Native", stream[:min(len(stream), 4096)])
		doc, err := extractor.Extract(t.Context(), "", buildEmbeddingDOCX("a.bin", `<OLEObject r:id="r0"/>`, object))
		assertInvariants(t, doc, err)
	})
}

func TestDamagedOptionalPartsAreNoted(t *testing.T) {
	const truncated = "<a><ser><val><pt><v>12"
	word := extracttest.NewWordParts(joinParagraphs(buildRun("", "Body"), `<chart r:id="r0"/>`, buildRun("", "End")))
	word["word/_rels/document.xml.rels"], word["word/broken.xml"] = extracttest.BuildRelations("chart=broken.xml"), truncated
	sheet := extracttest.NewSheetParts("S", `<row><c t="str"><v>Body</v></c></row><drawing r:id="r0"/>`)
	sheet["xl/_rels/sheet.xml.rels"] = extracttest.BuildRelations("drawing=broken.xml", "comments=broken.xml", "table=broken.xml")
	sheet["xl/broken.xml"] = "</a>"
	slides := extracttest.Parts{
		"_rels/.rels":          extracttest.BuildRelations("officeDocument=main.xml"),
		"main.xml":             `<presentation><sldId r:id="r0"/></presentation>`,
		"_rels/main.xml.rels":  extracttest.BuildRelations("slide=slide.xml"),
		"slide.xml":            "<sld><sp><txBody><p><r><t>Body</t></r></p></txBody></sp></sld>",
		"_rels/slide.xml.rels": extracttest.BuildRelations("slideLayout=broken.xml"),
		"broken.xml":           truncated,
	}
	for _, c := range []struct {
		format, expected string
		parts            extracttest.Parts
	}{{"docx", "Body\n\nEnd", word}, {"xlsx", "Body\n", sheet}, {"pptx", "Body", slides}} {
		doc := extractAsFormat(t, c.format, c.parts.Zip())
		if actual := joinPageText(doc.Pages); actual != c.expected {
			t.Errorf("%s: actual %q, expected %q", c.format, actual, c.expected)
		}
		assertNoteSubstrings(t, doc, "broken.xml")
	}
}
