package extract

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"roost/internal/platform/apperr"
)

const (
	zipSignature      = "PK\x03\x04"
	compoundSignature = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" // Office before 2007, and any encrypted Office file
)

// parseDocument detects the format of data, which is not a PDF, and parses it.
func (r *documentParser) parseDocument(extension string, data []byte) (*Document, error) {
	switch {
	case bytes.HasPrefix(data, []byte(zipSignature)):
		return r.parseArchive(data)
	case bytes.HasPrefix(data, []byte(compoundSignature)):
		return r.parseMSG(data)
	case isMail(extension, data):
		return r.parseMail(data)
	case isHTML(extension, data):
		r.parseHTML(data, "", "")
		return r.buildDocument("html")
	}
	text, err := decodeText(data, detectXMLEncoding(data))
	switch {
	case err != nil:
		return nil, err
	case extension == ".md", extension == ".markdown", extension == ".mdx":
		return r.parseMarkdown(text)
	case isNotebook(extension, text):
		return r.parseNotebook(text)
	case isJSON(text):
		return r.parsePlainText("json", unescapeJSON(text))
	}
	if d := detectDialect(text, extension); d.comma != 0 {
		return r.parseCSV(text, d)
	}
	return r.parsePlainText("text", text)
}

// isHTML lets only a complete page override extension, since Markdown may start with a comment or a <div>.
func isHTML(extension string, data []byte) bool {
	switch extension {
	case ".html", ".htm", ".xhtml":
		return true
	case "", ".xls", ".doc": // web applications export HTML under Office's names
		if strings.HasPrefix(http.DetectContentType(data), "text/html") {
			return true
		}
	}
	return isCompleteHTMLPage(data)
}

func (r *documentParser) parseArchive(data []byte) (*Document, error) {
	a := r.openArchive(data)
	if !r.canContinue() {
		return nil, r.err
	}
	if a.hasMember(epubContainer) {
		return a.parseEPUB()
	}
	if main := a.readRelations("").findTarget("officeDocument"); main != "" {
		switch a.readRoot(main).name {
		case "document":
			return a.parseDOCX(main)
		case "workbook":
			return a.parseXLSX(main)
		case "presentation":
			return a.parsePPTX(main)
		}
	}
	switch {
	case !r.canContinue():
		return nil, r.err
	case a.hasMember(odfContent) && (a.hasMember(odfManifest) || a.hasMember("mimetype")), a.hasMember("encrypted-package"):
		return a.parseODF()
	case a.hasMember("Index/Document.iwa"):
		return nil, newUnsupportedFormatError("a Pages, Numbers or Keynote file", "Export it as DOCX, XLSX, PPTX or PDF")
	}
	return nil, newUnsupportedFormatError("a ZIP archive", "Unpack it and upload the documents in it")
}

// detectBinaryFormat returns an error that names the format of data, or nil if it has no known signature. Some signatures
// are as short as "BM", so data must not be text.
func detectBinaryFormat(data []byte) error {
	kind, subtype, _ := strings.Cut(http.DetectContentType(data), "/")
	switch {
	case isHEIF(data):
		return newUnsupportedFormatError("a HEIC or AVIF image", "Save it as JPEG or PNG")
	case kind == "image":
		return newUnsupportedFormatError("an icon or another uncommon type of image", "Save it as JPEG or PNG")
	case kind == "audio", kind == "video", subtype == "ogg":
		return newUnsupportedFormatError("audio or video", "Upload a transcript")
	case subtype == "x-gzip", subtype == "x-rar-compressed", hasAnyPrefix(data, "7z\xbc\xaf", "\xfd7zXZ", "BZh", "PK\x05"):
		return newUnsupportedFormatError("a compressed archive", "Unpack it and upload the documents in it")
	}
	return nil
}

func hasAnyPrefix(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) })
}

func newUnsupportedFormatError(format, suggestion string) error {
	return apperr.Invalid.New("The file is %s, which Roost does not read. %s.", format, suggestion)
}

func newDamagedError(location string) error {
	return apperr.Invalid.New("The file is damaged: %s cannot be read. Open it in the program that made it, and save "+
		"it again.", normalizeTitle(sanitizeText(strings.ToValidUTF8(location, "?"))))
}

func newPasswordError() error {
	return apperr.Invalid.New("The file is protected by a password. Save a copy without one and upload that.")
}
