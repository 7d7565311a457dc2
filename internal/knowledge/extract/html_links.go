package extract

import (
	"bytes"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"roost/internal/knowledge/extract/inline"
)

const (
	maxAddressBytes  = 1000
	baseAddressBytes = 8 << 10 // a page's addresses may total this, plus half the size of its text
)

// htmlLink is the open link whose address will be written.
type htmlLink struct {
	isPending bool // it has no text yet
	isBlock   bool // it contains a table or a form control, which may have moved the text at start
	start     int  // of its text
}

var (
	navigationWords    = []string{"nav", "navbar", "navbox", "navigation", "menu", "menubar", "breadcrumb", "breadcrumbs", "footer", "sidebar"}
	documentExtensions = []string{".pdf", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".odt", ".ods", ".odp", ".csv", ".zip"}
	addressEscaper     = strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29", "|", "%7C", "\n", "", "\t", "")
)

// isNavigation reports whether tag starts a part of the site's frame, by its name, role, id or class.
func isNavigation(tag html.Token) bool {
	switch tag.DataAtom {
	case atom.Nav, atom.Footer:
		return true
	case atom.Div, atom.Ul, atom.Ol, atom.Header, atom.Aside, atom.Table, atom.Td:
		names := strings.ToLower(getHTMLAttr(tag, "role") + " " + getHTMLAttr(tag, "id") + " " + getHTMLAttr(tag, "class"))
		for name := range strings.FieldsSeq(names) {
			isModifier := strings.HasPrefix(name, "has-") || strings.HasPrefix(name, "with-") || strings.HasPrefix(name, "no-")
			if name == "banner" || !isModifier && slices.Contains(navigationWords, name[strings.LastIndexAny(name, "-_")+1:]) {
				return true
			}
		}
	}
	return false
}

// getLinkAddress returns the address of a link that is useful without the page's own: an absolute one, or a document's.
func getLinkAddress(tag html.Token) string {
	address := addressEscaper.Replace(sanitizeText(strings.TrimSpace(getHTMLAttr(tag, "href"))))
	u, err := url.Parse(address)
	if err != nil || len(address) > maxAddressBytes {
		return ""
	}
	switch u.Scheme {
	case "http", "https", "ftp", "mailto", "tel":
		return address
	case "":
		if u.Host != "" || slices.Contains(documentExtensions, strings.ToLower(path.Ext(u.Path))) {
			return address
		}
	}
	return ""
}

func (r *htmlReader) startLink(e *htmlElement, tag html.Token) {
	if r.afterLink { // a menu, spaced by its style sheet
		r.queueSpace(" ")
	}
	address := ""
	if !e.isNavigation && !e.isHidden {
		address = getLinkAddress(tag)
	}
	r.link = htmlLink{isPending: address != ""}
	e.onClose = func() {
		if address != "" && !r.link.isPending {
			r.writeAddress(address)
		}
		r.link, r.afterLink = htmlLink{isBlock: true}, true // an enclosing link has lost its start
	}
}

// writeAddress turns the open link's text into "[text](address)", or appends " (address)" if that text is not one line.
func (r *htmlReader) writeAddress(address string) {
	r.endRun()
	if r.addressBytes+len(address) > baseAddressBytes+r.writtenBytes/2 {
		r.out.addNote("The page consists mostly of links, so some of their addresses were omitted.")
		return
	}
	switch {
	case r.inHeading:
		r.headingAddress = address
	case r.link.isBlock || bytes.ContainsAny(r.text[r.link.start:], "\n"+headingEnd):
		r.text = append(r.text, " ("+address+")"...)
	default:
		r.text = append(r.text[:r.link.start], inline.FormatLink(string(r.text[r.link.start:]), address)...)
	}
	r.addressBytes += len(address)
}
