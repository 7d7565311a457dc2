package extract

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	encryptedMailNote = "The message is encrypted, so only its headers were read. Open it in a mail program, and save " +
		"or print its content."
	damagedMailNote = "The message is damaged or truncated, so a part of it may be missing."
)

// mailMessage is a message of any file format.
type mailMessage struct {
	subject     string
	headers     []string // lines such as "From: Ann <ann@example.com>"
	bodies      textBuilder
	attachments []mailAttachment
}

type mailAttachment struct {
	name    string
	data    []byte
	message *mailMessage // instead of data, for a message in an MSG file
}

func (m *mailMessage) addHeader(name, value string) {
	if value = collapseWhitespace(sanitizeText(strings.ToValidUTF8(value, "\uFFFD"))); value != "" {
		m.headers = append(m.headers, name+": "+value)
		if name == "Subject" {
			m.subject = value
		}
	}
}

// addMail adds the headers and body of m under locator, and then each attachment under its name, after prefix.
func (r *documentParser) addMail(m *mailMessage, locator, prefix string) {
	var names []string
	for i := range m.attachments {
		a := &m.attachments[i]
		a.name = cmp.Or(collapseWhitespace(sanitizeText(strings.ToValidUTF8(a.name, "\uFFFD"))), fmt.Sprintf("attachment %d", i+1))
		names = append(names, a.name)
	}
	m.addHeader("Attachments", strings.Join(names, ", "))
	r.addHeading(locator, 1)
	r.addSection(locator, strings.TrimSpace(strings.Join(m.headers, "\n")+"\n\n"+m.bodies.String()))
	for _, a := range m.attachments {
		if a.message != nil {
			r.addMail(a.message, prefix+a.name, prefix+a.name+", ")
		} else {
			r.addAttachment(prefix+a.name, a.data)
		}
	}
}

// addPlainBody appends text to m, without the data URIs and PGP ciphertext in it.
func (r *documentParser) addPlainBody(m *mailMessage, text string) {
	if before, rest, found := strings.Cut(text, "-----BEGIN PGP MESSAGE-----"); found {
		_, after, _ := strings.Cut(rest, "-----END PGP MESSAGE-----")
		text = before + after
		r.addNote(encryptedMailNote)
	}
	m.bodies.appendBlock(strings.TrimSpace(omitDataURIs(text)), false)
}

func (r *documentParser) addHTMLBody(m *mailMessage, source string) {
	m.bodies.appendBlock(headingMarkRemover.Replace(r.renderHTML(source, true)), false)
}

// noteUnreadBody records why a message's body could not be decoded, if err is not nil.
func (r *documentParser) noteUnreadBody(err error) {
	if err != nil {
		r.addNote("The message's body was not read: " + err.Error())
	}
}
