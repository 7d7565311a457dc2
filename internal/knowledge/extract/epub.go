package extract

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"roost/internal/platform/apperr"
)

const epubContainer = "META-INF/container.xml"

// parseEPUB reads the chapters in spine order. A chapter with no heading takes its title from the table of contents.
func (a *archive) parseEPUB() (*Document, error) {
	var packagePath string
	for t := range a.openPart(epubContainer).walkElements() {
		if t.name == "rootfile" && packagePath == "" {
			packagePath = a.resolveLink("", t.getAttr("full-path"))
		}
	}
	spine, tocPath := a.readSpine(packagePath)
	titles, encrypted := a.readChapterTitles(tocPath), a.listEncryptedMembers()
	for i, name := range spine {
		if encrypted[memberKey(name)] {
			a.setError(apperr.Invalid.New("The book is locked with DRM. Upload a copy that is free of DRM."))
		}
		a.addChapter(name, cmp.Or(titles[name], fmt.Sprintf("part %d", i+1)))
	}
	return a.buildDocument("epub")
}

// readSpine returns the members to read, each once, and the member that holds the table of contents.
func (a *archive) readSpine(packagePath string) (chapters []string, tocPath string) {
	items := map[string]string{}
	for t := range a.openPart(packagePath).walkElements() {
		switch t.name {
		case "item":
			name, kind := a.resolveLink(packagePath, t.getAttr("href")), t.getAttr("media-type")
			if strings.Contains(t.getAttr("properties"), "nav") || tocPath == "" && strings.Contains(kind, "dtbncx") {
				tocPath = name
			}
			if kind == "text/css" && a.hasMember(name) {
				a.readStyleSheet(name)
			}
			if strings.HasPrefix(kind, "image/") && kind != "image/svg+xml" {
				continue
			}
			a.reserveMemory(entryCost + len(name) + len(t.getAttr("id")))
			items[t.getAttr("id")] = name
		case "itemref":
			if name := items[t.getAttr("idref")]; name != "" {
				chapters = append(chapters, name)
				delete(items, t.getAttr("idref"))
			}
		}
	}
	return chapters, tocPath
}

// readChapterTitles reads EPUB 3's navigation page or EPUB 2's NCX. Titles are optional, so a corrupt one is ignored.
func (a *archive) readChapterTitles(tocPath string) map[string]string {
	titles := map[string]string{}
	if !a.canContinue() {
		return titles
	}
	x, label := a.openOptionalPart(tocPath), ""
	for t := range x.walkElements() {
		link := t.getAttr("src")
		if t.name == "text" || t.name == "a" {
			link, label = t.getAttr("href"), normalizeTitle(x.readText())
		}
		if name := a.resolveLink(tocPath, link); a.hasMember(name) && titles[name] == "" {
			titles[name] = label
		}
	}
	if apperr.KindOf(a.err) == apperr.Invalid {
		a.err = nil
	}
	return titles
}

// listEncryptedMembers returns the keys of the encrypted members. DRM-free books list their fonts there too.
func (a *archive) listEncryptedMembers() map[string]bool {
	encrypted := map[string]bool{}
	for t := range a.openOptionalPart("META-INF/encryption.xml").walkElements() {
		if name := a.resolveLink("", t.getAttr("URI")); t.name == "CipherReference" && a.hasMember(name) {
			encrypted[memberKey(name)] = true
		}
	}
	return encrypted
}

// readStyleSheet adds the classes of member name, since books often mark superscripts by class. Every style sheet applies
// to every chapter.
func (a *archive) readStyleSheet(name string) {
	const maxStyleSheetBytes = 1 << 20
	css, _ := io.ReadAll(io.LimitReader(a.openMember(name), maxStyleSheetBytes)) // a damaged one costs only formats
	a.addStyleSheet(string(css))
}

func (a *archive) addChapter(name, title string) {
	member := a.members[memberKey(name)]
	if member == nil {
		a.addNote("Some of the book's chapters are missing from the file.")
		return
	}
	const copies = 5 // the bytes, their decoding, the tokenizer's buffer and the text, as they grow
	cost := copies * int(member.UncompressedSize64)
	if !a.reserveMemory(cost) {
		return
	}
	data, err := io.ReadAll(a.openMember(name))
	if err != nil {
		a.setCorruptError(name)
	} else if len(data) > 0 {
		a.parseHTML(data, "", title)
	}
	a.reserveMemory(-cost)
}
