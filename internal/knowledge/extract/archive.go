package extract

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"net/url"
	"path"
	"strings"

	"roost/internal/platform/apperr"
)

// archive is a ZIP file whose members are the parts of one document. Nothing is unpacked to disk.
type archive struct {
	*documentParser
	members       map[string]*zip.File // by memberKey
	unpackedBytes uint64               // counts a member each time that it is opened
	memberTexts   map[string]string    // of the pictures and embedded files that were read, by name
	corruptMember string               // the one that err reports as damaged, if any
}

// openArchive checks the members' declared sizes against MaxUnpacked before it unpacks any. A member cannot exceed its
// declared size, since archive/zip fails such a read.
func (r *documentParser) openArchive(data []byte) *archive {
	a := &archive{documentParser: r, members: map[string]*zip.File{}, memberTexts: map[string]string{}}
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		a.setCorruptError("its list of contents")
		return a
	}
	var declared uint64
	for _, member := range z.File {
		a.addMemberSize(&declared, member)
		a.members[memberKey(member.Name)] = member
	}
	return a
}

func memberKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, `\`, "/")) }

func (a *archive) addMemberSize(total *uint64, member *zip.File) {
	limit := uint64(a.extractor.cfg.MaxUnpacked)
	if *total += min(member.UncompressedSize64, limit+1); *total > limit && a.err == nil {
		a.setError(apperr.TooLarge.New("The file unpacks to more than %d bytes. Split it, or raise "+
			"ROOST_MAX_UNPACKED_BYTES.", limit))
	}
}

func (a *archive) setCorruptError(location string) {
	if a.err == nil {
		a.err, a.corruptMember = newDamagedError(location), location
	}
}

// readOptionalContent returns the result of read, which parses members that the document's body does not depend on. If
// one is damaged, it returns the zero value and adds a note instead of failing the document.
func (a *archive) readOptionalContent[T any](read func() T) (result T) {
	if !a.canContinue() {
		return result
	}
	content := read()
	if a.corruptMember == "" {
		return content
	}
	a.addNote("A part of the file is damaged, and was not read: " + normalizeTitle(sanitizeText(a.corruptMember)) + ".")
	a.err, a.corruptMember = nil, ""
	return result
}

func (a *archive) hasMember(name string) bool { return a.members[memberKey(name)] != nil }

// openMember returns a member's content, or an empty reader after an error.
func (a *archive) openMember(name string) io.Reader {
	const encrypted = 1
	switch member := a.members[memberKey(name)]; {
	case member == nil:
		a.setCorruptError("a missing part, " + name + ",")
	case member.Flags&encrypted != 0:
		a.setError(newPasswordError())
	default:
		a.addMemberSize(&a.unpackedBytes, member)
		content, err := member.Open() // reads from memory, so closing it would free nothing
		if err != nil {
			a.setCorruptError(name)
		} else if a.canContinue() {
			return content
		}
	}
	return strings.NewReader("")
}

// resolveLink returns the name of the member that link points to, relative to member from.
func (a *archive) resolveLink(from, link string) string {
	link, _, _ = strings.Cut(link, "#")
	if !path.IsAbs(link) {
		link = path.Join(path.Dir(from), link)
	}
	link = strings.TrimPrefix(link, "/")
	if unescaped, err := url.PathUnescape(link); err == nil && !a.hasMember(link) {
		return unescaped
	}
	return link
}

// relation links a part of an Office file to another. Its kind is the last segment of its type, which is the same in
// the strict and the transitional standard.
type relation struct{ kind, target string }

type relations struct {
	all  []relation
	byID map[string]relation
	urls map[string]string // the targets of external relations, by id
}

// readRelations returns the relations of part name, or of the package if name is empty.
func (a *archive) readRelations(name string) relations {
	links := relations{byID: map[string]relation{}, urls: map[string]string{}}
	dir, base := path.Split(name)
	x := a.openOptionalPart(dir + "_rels/" + base + ".rels")
	for t := range x.walkElements() {
		if t.name == "Relationship" && t.getAttr("TargetMode") == "External" {
			a.reserveMemory(entryCost + len(t.attrs))
			links.urls[t.getAttr("Id")] = t.getAttr("Target")
		} else if t.name == "Relationship" {
			link := relation{path.Base(t.getAttr("Type")), a.resolveLink(name, t.getAttr("Target"))}
			a.reserveMemory(entryCost + len(link.target) + len(t.getAttr("Type")) + len(t.getAttr("Id")))
			links.all, links.byID[t.getAttr("Id")] = append(links.all, link), link
		}
	}
	return links
}

func (links relations) findTarget(kind string) string {
	for _, link := range links.all {
		if link.kind == kind {
			return link.target
		}
	}
	return ""
}
