package extract

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/textproto"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxMailHeaderBytes = 1 << 20
	maxMIMEDepth       = 20
	mboxSeparator      = "From "
)

// readMailHeader returns the header of a message and its body. It skips a byte-order mark and an mbox separator.
func readMailHeader(data []byte) (header textproto.Header, body []byte, err error) {
	data = bytes.TrimLeft(bytes.TrimPrefix(data, []byte("\uFEFF")), "\r\n")
	if bytes.HasPrefix(data, []byte(mboxSeparator)) {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	source := bytes.NewReader(data[:min(len(data), maxMailHeaderBytes)])
	reader := bufio.NewReader(source)
	header, err = textproto.ReadHeader(reader)
	return header, data[int(source.Size())-source.Len()-reader.Buffered():], err
}

// normalizeMail undoes what editors do to a message: UTF-16, and mixed line ends, which would hide part boundaries.
func normalizeMail(data []byte) []byte {
	if hasAnyPrefix(data, "\xff\xfe", "\xfe\xff") {
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // replaces invalid units
	}
	crlf, cr, lf := []byte("\r\n"), []byte("\r"), []byte("\n")
	if crlfCount := bytes.Count(data, crlf); bytes.Count(data, cr) == crlfCount && (crlfCount == 0 || bytes.Count(data, lf) == crlfCount) ||
		bytes.IndexByte(data, 0) >= 0 { // a binary part
		return data
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, crlf, lf), cr, lf)
}

// isMail reports whether data is a MIME message or a mailbox. Under another extension it needs a header that only programs
// write, since a memo also starts with "From:" and "To:".
func isMail(extension string, data []byte) bool {
	header, _, err := readMailHeader(normalizeMail(data[:min(len(data), maxMailHeaderBytes)]))
	if slices.Contains([]string{".eml", ".mht", ".mhtml", ".mbox"}, extension) {
		return header.Len() > 0
	}
	return err == nil && (header.Has("From") && slices.ContainsFunc([]string{"Message-Id", "Received", "Content-Type", "Content-Transfer-Encoding"}, header.Has) ||
		header.Has("Content-Type") && (header.Has("Mime-Version") || header.Has("Content-Transfer-Encoding")))
}

// parseMail reads an EML, MHT or mbox file.
func (r *documentParser) parseMail(data []byte) (*Document, error) {
	messages := splitMailbox(normalizeMail(data))
	format := "mbox"
	for i, source := range messages {
		reservedBytes := r.reservedBytes
		header, body, err := readMailHeader(source)
		if err != nil && len(messages) == 1 {
			return nil, newDamagedError("the message's header")
		} else if err != nil {
			r.addNote(fmt.Sprintf("Message %d was not read: its header is damaged.", i+1))
			continue
		}
		reader := mimeReader{documentParser: r, mail: &mailMessage{}}
		reader.readMessage(header, body)
		if len(messages) > 1 {
			label := fmt.Sprintf("message %d", i+1)
			r.addMail(reader.mail, strings.TrimSuffix(label+": "+reader.mail.subject, ": "), label+", ")
		} else {
			r.addMail(reader.mail, reader.mail.subject, "")
			if format = "eml"; reader.isWebArchive {
				format = "mht"
			}
		}
		if !r.reserveMemory(int(reservedBytes - r.reservedBytes)) {
			break
		}
	}
	return r.buildDocument(format)
}

var mboxBoundary = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\nFrom \S+ [^\n]*\d\d:\d\d[^\n]*\n[\w-]+:`)
})

// splitMailbox returns the messages of an mbox file, or else data alone.
func splitMailbox(data []byte) (messages [][]byte) {
	for bytes.HasPrefix(data, []byte(mboxSeparator)) {
		match := mboxBoundary().FindIndex(data)
		if match == nil {
			break
		}
		messages, data = append(messages, data[:match[0]]), data[match[0]+1:]
	}
	return append(messages, data)
}

// mimeReader fills mail from the parts of one MIME message.
type mimeReader struct {
	*documentParser
	mail         *mailMessage
	isWebArchive bool
}

// mimePart is a part whose body is still transfer-encoded.
type mimePart struct {
	header textproto.Header
	body   []byte
}

func (p mimePart) getMediaType() string {
	mediaType, _, _ := strings.Cut(strings.ToLower(p.header.Get("Content-Type")), ";")
	return cmp.Or(strings.TrimSpace(mediaType), "text/plain")
}

var looseParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[;\s]([\w-]+)(\*?)\s*=\s*(?:"([^"]*)|([^;]*))`)
})

// getParameter returns a parameter of header field. Mail programs write some that mime.ParseMediaType rejects or drops,
// such as an unquoted name with spaces, or one in Latin-1.
func (p mimePart) getParameter(field, name string) string {
	value := p.header.Get(field)
	if _, parameters, _ := mime.ParseMediaType(value); parameters[name] != "" {
		return parameters[name]
	}
	for _, match := range looseParameter().FindAllStringSubmatch(value, 16) {
		if !strings.EqualFold(match[1], name) {
			continue
		}
		value = strings.TrimSpace(match[3] + match[4])
		if fields := strings.SplitN(value, "'", 3); match[2] == "*" && len(fields) == 3 { // RFC 2231
			unescaped, _ := url.PathUnescape(fields[2])
			value, _, _ = transform.String(findDecoder(fields[0]), unescaped)
		}
		return value
	}
	return ""
}

// findDecoder returns the decoder for a charset label, or transform.Nop for UTF-8, ASCII and unknown labels.
func findDecoder(label string) transform.Transformer {
	if encoding, name := charset.Lookup(label); encoding != nil && name != "utf-8" && !strings.Contains(strings.ToLower(label), "ascii") {
		return encoding.NewDecoder()
	}
	return transform.Nop
}

// decodeHeader decodes the RFC 2047 words in value.
func decodeHeader(value string) string {
	decoder := mime.WordDecoder{CharsetReader: func(label string, input io.Reader) (io.Reader, error) {
		return transform.NewReader(input, findDecoder(label)), nil
	}}
	decoded, _ := decoder.DecodeHeader(value) // fails only if CharsetReader does
	return cmp.Or(decoded, value)
}

func (r *mimeReader) readMessage(header textproto.Header, body []byte) {
	root := mimePart{header, body}
	r.isWebArchive = root.getMediaType() == "multipart/related" && !header.Has("To") && !header.Has("Message-Id")
	for _, name := range []string{"From", "To", "Cc", "Bcc", "Date", "Subject"} {
		if !r.isWebArchive || name == "Subject" {
			r.mail.addHeader(name, decodeHeader(strings.Join(header.Values(name), ", ")))
		}
	}
	r.readPart(root, 0)
}

func (r *mimeReader) readPart(p mimePart, depth int) {
	mediaType := p.getMediaType()
	name := decodeHeader(cmp.Or(p.getParameter("Content-Disposition", "filename"), p.getParameter("Content-Type", "name")))
	isAttachment := strings.HasPrefix(strings.ToLower(p.header.Get("Content-Disposition")), "attachment")
	switch {
	case !r.canContinue(), strings.HasSuffix(mediaType, "-signature"), mediaType == "application/applefile":
	case strings.HasSuffix(mediaType, "pkcs7-mime") && p.getParameter("Content-Type", "smime-type") == "signed-data":
		r.addNote("The message's content is inside an S/MIME signature, so only its headers were read.")
	case mediaType == "multipart/encrypted", strings.HasSuffix(mediaType, "pkcs7-mime"), path.Ext(name) == ".rpmsg":
		r.addNote(encryptedMailNote)
	case mediaType == "multipart/alternative":
		r.readAlternatives(r.splitParts(p, depth), depth+1)
	case strings.HasPrefix(mediaType, "multipart/"):
		for _, child := range r.splitParts(p, depth) {
			if mediaType == "multipart/digest" && !child.header.Has("Content-Type") {
				child.header.Set("Content-Type", "message/rfc822")
			}
			r.readPart(child, depth+1)
		}
	case (mediaType == "text/plain" || mediaType == "text/html") && (depth == 0 || !isAttachment) && (depth == 0 || name == "" || r.mail.bodies.Len() == 0):
		r.readBody(p)
	case r.isWebArchive && !isAttachment: // the page's style sheets, fonts and pictures
	case strings.HasPrefix(mediaType, "image/") && !isAttachment && p.header.Has("Content-Id"):
		r.mail.bodies.appendBlock(r.recognizeImage(r.decodeBody(p)), false)
	default:
		r.readAttachment(p, name)
	}
}

func (r *mimeReader) splitParts(p mimePart, depth int) (parts []mimePart) {
	if depth >= maxMIMEDepth || !r.reserveMemory(2*len(p.body)) {
		r.addNote(damagedMailNote)
		return nil
	}
	reader := textproto.NewMultipartReader(bytes.NewReader(p.body), p.getParameter("Content-Type", "boundary"))
	for r.reserveMemory(4 * entryCost) {
		part, err := reader.NextPart()
		if err != nil {
			if err != io.EOF { //nolint:errorlint // a wrapped EOF means that the closing boundary is missing
				r.addNote(damagedMailNote)
			}
			break
		}
		if len(parts) >= r.extractor.cfg.MaxPages {
			r.setError(r.extractor.newPageLimitError())
		}
		body, _ := io.ReadAll(part) // NextPart reports a truncation
		parts = append(parts, mimePart{part.Header, body})
	}
	if parts == nil { // the boundary is wrong
		return []mimePart{{body: p.body}}
	}
	return parts
}

// readAlternatives reads the last version of the body that has text, since that is the richest. A version of another
// kind, such as a calendar entry, is an attachment.
func (r *mimeReader) readAlternatives(parts []mimePart, depth int) {
	isBody := func(p mimePart) bool {
		mediaType := p.getMediaType()
		return mediaType == "text/plain" || mediaType == "text/html" || strings.HasPrefix(mediaType, "multipart/")
	}
	length := r.mail.bodies.Len()
	slices.SortStableFunc(parts, func(a, b mimePart) int { // some programs put the plain version last
		return strings.Count(b.getMediaType(), "text/plain") - strings.Count(a.getMediaType(), "text/plain")
	})
	for _, p := range slices.Backward(parts) {
		if isBody(p) && r.mail.bodies.Len() == length || p.getMediaType() == "text/calendar" {
			r.readPart(p, depth)
		}
	}
}

// decodeBody removes the transfer encoding of p. It returns what precedes any damage.
func (r *mimeReader) decodeBody(p mimePart) []byte {
	if !r.reserveMemory(3 * len(p.body)) {
		return nil
	}
	// Without Content-Type, the library leaves the charset alone. The buffer lifts its limit on quoted-printable lines.
	var header message.Header
	header.Set("Content-Transfer-Encoding", strings.TrimSpace(p.header.Get("Content-Transfer-Encoding")))
	entity, encodingErr := message.New(header, bufio.NewReaderSize(bytes.NewReader(p.body), len(p.body)+1))
	data, err := io.ReadAll(entity.Body)
	if errors.Join(encodingErr, err) != nil {
		r.addNote(damagedMailNote)
	}
	return data
}

func (r *mimeReader) readBody(p mimePart) {
	data, label, isHTML := r.decodeBody(p), p.getParameter("Content-Type", "charset"), p.getMediaType() == "text/html"
	if len(data) == 0 {
		return
	}
	decoder := findDecoder(label)
	if isHTML && label == "" {
		decoder = detectHTMLEncoding(data, "")
	}
	text, err := decodeText(data, decoder)
	if r.noteUnreadBody(err); isHTML {
		r.addHTMLBody(r.mail, text)
		return
	}
	if strings.EqualFold(p.getParameter("Content-Type", "format"), "flowed") { // RFC 3676
		space := " "
		if strings.EqualFold(p.getParameter("Content-Type", "delsp"), "yes") {
			space = ""
		}
		text = strings.NewReplacer("\n-- \n", "\n-- \n", " \n>", "\n>", " \n\n", "\n\n", " \n", space).Replace(text)
	}
	r.addPlainBody(r.mail, text)
}

var defaultAttachmentNames = map[string]string{
	"message/rfc822": "forwarded message.eml", "text/calendar": "invitation.ics", "text/html": "attachment.html", "text/csv": "attachment.csv",
}

func (r *mimeReader) readAttachment(p mimePart, name string) {
	data, mediaType := r.decodeBody(p), p.getMediaType()
	name = cmp.Or(name, defaultAttachmentNames[mediaType])
	if mediaType == "message/rfc822" && !strings.EqualFold(path.Ext(name), ".eml") {
		name += ".eml"
	}
	if decoder := findDecoder(p.getParameter("Content-Type", "charset")); decoder != transform.Nop && strings.HasPrefix(mediaType, "text/") {
		if text, err := decodeText(data, decoder); err == nil {
			data = []byte("\uFEFF" + text) // the mark overrides a declaration in the file
		}
	}
	r.mail.attachments = append(r.mail.attachments, mailAttachment{name: name, data: data})
}
