package extracttest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
)

// Parts holds the members of an archive by name.
type Parts map[string]string

// Zip packs the parts.
func (p Parts) Zip() []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(p)) {
		header := zip.FileHeader{Name: name}
		if len(p[name]) > 4096 { // setting up a compressor would take most of a fuzzer's time
			header.Method = zip.Deflate
		}
		member, _ := w.CreateHeader(&header) // writing to memory cannot fail
		_, _ = member.Write([]byte(p[name]))
	}
	_ = w.Close()
	return out.Bytes()
}

// BuildRelations returns a part that links to each "kind=target", with the ids r0, r1 and so on. A hyperlink is external.
func BuildRelations(links ...string) string {
	var out strings.Builder
	for i, link := range links {
		kind, target, _ := strings.Cut(link, "=")
		mode := "Internal"
		if kind == "hyperlink" {
			mode = "External"
		}
		fmt.Fprintf(&out, `<Relationship Id="r%d" Type="%s/%s" Target="%s" TargetMode="%s"/>`, i, relationships, kind, target, mode)
	}
	return "<Relationships>" + out.String() + "</Relationships>"
}

const relationships = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

// NewWordParts returns a Word document with the given XML as its body.
func NewWordParts(body string) Parts {
	return Parts{
		"_rels/.rels": BuildRelations("officeDocument=word/document.xml"),
		"word/document.xml": `<document xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><body>` +
			body + "</body></document>",
	}
}

// BuildDOCX returns a Word document of paragraphs. One that starts with "# " is a heading.
func BuildDOCX(paragraphs ...string) []byte {
	var body strings.Builder
	for _, text := range paragraphs {
		format := ""
		if title, ok := strings.CutPrefix(text, "# "); ok {
			text, format = title, `<pPr><outlineLvl val="0"/></pPr>`
		}
		fmt.Fprintf(&body, "<p>%s<r><t>%s</t></r></p>", format, html.EscapeString(text))
	}
	return NewWordParts(body.String()).Zip()
}

// NewSheetParts returns a workbook of one sheet, with the given XML in it.
func NewSheetParts(name, sheet string) Parts {
	return Parts{
		"_rels/.rels":                BuildRelations("officeDocument=xl/workbook.xml"),
		"xl/_rels/workbook.xml.rels": BuildRelations("worksheet=sheet.xml", "sharedStrings=strings.xml"),
		"xl/sheet.xml":               "<worksheet>" + sheet + "</worksheet>",
		"xl/workbook.xml": `<workbook xmlns:r="` + relationships + `"><sheets><sheet name="` + html.EscapeString(name) +
			`" r:id="r0"/></sheets></workbook>`,
	}
}

// BuildXLSX returns a workbook of one sheet of text.
func BuildXLSX(sheet string, rows ...[]string) []byte {
	var data strings.Builder
	for _, row := range rows {
		data.WriteString("<row>")
		for _, text := range row {
			fmt.Fprintf(&data, `<c t="inlineStr"><is><t>%s</t></is></c>`, html.EscapeString(text))
		}
		data.WriteString("</row>")
	}
	return NewSheetParts(sheet, "<sheetData>"+data.String()+"</sheetData>").Zip()
}

// NewSlideParts returns a presentation with the given XML in each slide. The members are numbered backwards from ppt/0.xml,
// the last slide, so that name order differs from slide order.
func NewSlideParts(slides ...string) Parts {
	parts := Parts{"_rels/.rels": BuildRelations("officeDocument=ppt/presentation.xml")}
	var (
		links []string
		list  strings.Builder
	)
	for i, shapes := range slides {
		name := fmt.Sprintf("%d.xml", len(slides)-1-i)
		parts["ppt/"+name], links = "<sld>"+shapes+"</sld>", append(links, "slide="+name)
		fmt.Fprintf(&list, `<sldId id="%d" r:id="r%d"/>`, 256+i, i)
	}
	parts["ppt/_rels/presentation.xml.rels"] = BuildRelations(links...)
	parts["ppt/presentation.xml"] = `<presentation xmlns:r="` + relationships + `">` + list.String() + "</presentation>"
	return parts
}

// BuildShape returns a slide's shape with one paragraph. A placeholder is a role such as "title" or "body".
func BuildShape(placeholder, text string) string {
	return `<sp><ph type="` + placeholder + `"/><txBody><p><r><t>` + html.EscapeString(text) + "</t></r></p></txBody></sp>"
}

// BuildPPTX returns a presentation. The first line of each slide is its title.
func BuildPPTX(slides ...string) []byte {
	shapes := make([]string, len(slides))
	for i, slide := range slides {
		title, body, _ := strings.Cut(slide, "\n")
		shapes[i] = BuildShape("title", title) + BuildShape("body", body)
	}
	return NewSlideParts(shapes...).Zip()
}

// NewBookParts returns an EPUB with the given HTML in each chapter. The members are numbered backwards from
// "book/part 0.xhtml", the last chapter, and book/toc.ncx is listed but left to the caller.
func NewBookParts(chapters ...string) Parts {
	parts := Parts{"META-INF/container.xml": `<container><rootfile full-path="book/index.opf"/></container>`}
	var items, spine strings.Builder
	for i, chapter := range chapters {
		parts[fmt.Sprintf("book/part %d.xhtml", len(chapters)-1-i)] = "<html><title>Book</title>" + chapter + "</html>"
		fmt.Fprintf(&items, `<item id="c%d" href="part%%20%[1]d.xhtml"/>`, i)
		fmt.Fprintf(&spine, `<itemref idref="c%d"/>`, len(chapters)-1-i)
	}
	parts["book/index.opf"] = `<package><manifest><item id="toc" href="toc.ncx" media-type="application/x-dtbncx+xml"/>` +
		items.String() + "</manifest><spine>" + spine.String() + "</spine></package>"
	return parts
}

// BuildEPUB returns a book with the given HTML in each chapter.
func BuildEPUB(chapters ...string) []byte { return NewBookParts(chapters...).Zip() }
