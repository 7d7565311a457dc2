package extract

import (
	"cmp"
	"context"
	"io"
	"mime"
	"path"
	"strings"
)

// readPicture returns the text that OCR finds in member name.
func (a *archive) readPicture(name string) string { return a.readBinaryMember(name, a.recognizeImage) }

// readEmbeddedFile returns the text of the document in member name.
func (a *archive) readEmbeddedFile(name string) string {
	if !a.hasMember(name) {
		a.addNote("A file that the document links to is not stored in it, and was not read.")
	}
	return a.readBinaryMember(name, func(data []byte) string {
		fileName := a.readOptionalContent(func() string { return a.resolveFileName(name) })
		return a.readEmbeddedInTime(unwrapOLEObject(cmp.Or(fileName, path.Base(name)), data))
	})
}

// readEmbeddedInTime is like readEmbedded, but leaves the last quarter of the timeout for the document's own content.
func (a *archive) readEmbeddedInTime(name string, data []byte) string {
	outer := a.ctx
	deadline, hasDeadline := outer.Deadline()
	if !hasDeadline || !a.canContinue() {
		return a.readEmbedded(name, data)
	}
	inner, cancel := context.WithDeadline(outer, deadline.Add(-a.extractor.cfg.Timeout/4))
	defer cancel()
	a.ctx = inner
	text := a.readEmbedded(name, data)
	if a.ctx = outer; a.err != nil && inner.Err() != nil && outer.Err() == nil {
		a.err = nil
		a.addNote("Some embedded files were not read before the timeout. Split the file, or raise ROOST_PARSE_TIMEOUT.")
	}
	return text
}

// readBinaryMember returns the result of parse for member name, or "" if it is missing. Each member is parsed once,
// however often the document uses it.
func (a *archive) readBinaryMember(name string, parse func(data []byte) string) string {
	text, isCached := a.memberTexts[name]
	if member := a.members[memberKey(name)]; member != nil && !isCached {
		size := int64(min(member.UncompressedSize64, uint64(a.extractor.cfg.MaxUnpacked)))
		if size > (a.extractor.cfg.MaxMemory/2-a.reservedBytes)/2 {
			a.addNote("A picture or an embedded file was not read, because it is too large for ROOST_PARSE_MEMORY.")
		} else if a.reserveMemory(int(size)) {
			data := make([]byte, size)
			if _, err := io.ReadFull(a.openMember(name), data); err == nil {
				text = parse(data)
			} else {
				a.addNote("A picture or an embedded file is damaged, and was not read.")
			}
			a.reservedBytes -= size
		}
		a.memberTexts[name] = text
	}
	a.reserveMemory(entryCost + len(text))
	return text
}

// textExtensions maps the content types of the formats that only an extension identifies.
var textExtensions = map[string]string{
	"text/html": ".html", "application/xhtml+xml": ".html", "text/plain": ".txt",
	"message/rfc822": ".mht", "multipart/related": ".mht",
}

// resolveFileName returns the base name of a member, with the extension for its content type. Programs store the body of
// an altChunk under names such as afchunk.dat.
func (a *archive) resolveFileName(name string) string {
	base, extension := path.Base(name), path.Ext(name)
	if extension != "" && extension != ".dat" && extension != ".bin" && extension != ".xhtml" {
		return base
	}
	var contentType string
	for t := range a.openOptionalPart("[Content_Types].xml").walkElements() {
		if memberKey(t.getAttr("PartName")) == memberKey("/"+name) {
			contentType = t.getAttr("ContentType")
		} else if t.name == "Default" && strings.EqualFold("."+t.getAttr("Extension"), extension) {
			contentType = cmp.Or(contentType, t.getAttr("ContentType"))
		}
	}
	mediaType, _, _ := mime.ParseMediaType(contentType) // "" if it is malformed
	return strings.TrimSuffix(base, extension) + cmp.Or(textExtensions[mediaType], extension)
}
