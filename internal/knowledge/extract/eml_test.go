package extract_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

const mailHeader = "From: Ann <ann@a.test>\nMIME-Version: 1.0\n"

// buildMultipart returns a Content-Type header and a body. subtype is also the boundary.
func buildMultipart(subtype string, parts ...string) string {
	delimiter := "\n--" + subtype
	return "Content-Type: multipart/" + subtype + "; boundary=" + subtype + "\n" + delimiter + "\n" +
		strings.Join(parts, delimiter+"\n") + delimiter + "--\n"
}

func buildAttachment(nameParameter string, data []byte) string {
	return "Content-Type: application/octet-stream\nContent-Disposition: attachment; " + nameParameter +
		"\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString(data)
}

func assertHasNote(t *testing.T, doc *extract.Document, prefix string) {
	t.Helper()
	if !slices.ContainsFunc(doc.Notes, func(note string) bool { return strings.HasPrefix(note, prefix) }) {
		t.Errorf("no note starts with %q in %q", prefix, doc.Notes)
	}
}

var mailBodyCases = []struct{ description, part, body, note string }{
	{"base64", "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: BASE64\n\nS8O2\nbG4=\n", "Köln", ""},
	{"quoted-printable", "Content-Type: text/plain; charset=iso-8859-1\nContent-Transfer-Encoding: quoted-printable\n\nK=F6=\nln", "Köln", ""},
	{"a long line", "Content-Transfer-Encoding: quoted-printable\nMessage-ID: <a>\n\n" + strings.Repeat("=41", 2000), strings.Repeat("A", 2000), ""},
	{"UTF-8 declared as ASCII", "Content-Type: text/plain; charset=us-ascii\n\nKöln", "Köln", ""},
	{"flowed lines", "Content-Type: text/plain; format=flowed; delsp=yes\n\nKö \nln", "Köln", ""},
	{"one alternative", buildMultipart("alternative", "\n3060", "Content-Type: text/html\n\n<s>30</s>60"), "~~30~~60", ""},
	{"an empty alternative", buildMultipart("alternative", "\nplain", "Content-Type: text/html\n\n<p>"), "plain", ""},
	{"mixed line ends", strings.Replace(buildMultipart("mixed", "\nplain"), "plain", "plain\r", 1), "plain", ""},
	{"a signature", buildMultipart("signed", "\nplain", "Content-Type: application/pgp-signature\n\nAAAA"), "plain", ""},
	{"a truncated message", strings.TrimSuffix(buildMultipart("mixed", "\nplain"), "\n--mixed--\n"), "plain", "The message is damaged"},
	{"an undeclared charset", "Content-Type: text/plain\n\nK\xf6ln", "", "The message's body was not read"},
	{"S/MIME", "Content-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nAAAA", "", "The message is encrypted"},
	{"PGP/MIME", buildMultipart("encrypted", "\nAAAA"), "", "The message is encrypted"},
	{"inline PGP", "Content-Type: text/plain\n\n-----BEGIN PGP MESSAGE-----\nAAAA\n-----END PGP MESSAGE-----", "", "The message is encrypted"},
}

func TestMailBodies(t *testing.T) {
	for _, c := range mailBodyCases {
		t.Run(c.description, func(t *testing.T) {
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				doc := extractAsFormat(t, "eml", []byte(strings.ReplaceAll(mailHeader+c.part, "\n", lineEnd)))
				assertPages(t, doc, extract.Page{Text: strings.TrimSpace("From: Ann <ann@a.test>\n\n" + c.body)})
				if c.note != "" {
					assertHasNote(t, doc, c.note)
				} else if len(doc.Notes) > 0 {
					t.Errorf("notes %q", doc.Notes)
				}
			}
		})
	}
}

func TestMailSavedAsUTF16(t *testing.T) {
	assertHasLine(t, extractAsFormat(t, "eml", []byte(encodeUTF16("\uFEFF"+mailHeader+"Content-Type: text/plain\n\nKöln"))), "Köln")
}

func TestMailAttachments(t *testing.T) {
	doc := extractAsFormat(t, "eml", []byte(mailHeader+"Subject: =?windows-1251?B?0fe48g==?= 7\n"+buildMultipart("mixed",
		"\nSee these.",
		buildAttachment("filename=two words.pdf", extracttest.BuildPDF("one", "two")),
		buildAttachment("filename*=iso-8859-1''B%FCro.docx", extracttest.BuildDOCX("memo")),
		buildAttachment("filename=broken.xlsx", []byte("PK\x03\x04")),
		"Content-Type: text/csv; charset=windows-1252; name=a.csv\n\ncaf\xe9,1",
		"Content-Type: message/rfc822\n\nSubject: Earlier\n\nForwarded")))
	assertPages(t, doc,
		extract.Page{Locator: "Счёт 7", Text: "From: Ann <ann@a.test>\nSubject: Счёт 7\n" +
			"Attachments: two words.pdf, Büro.docx, broken.xlsx, a.csv, forwarded message.eml\n\nSee these."},
		extract.Page{Locator: "two words.pdf, page 1", Text: "one"},
		extract.Page{Locator: "two words.pdf, page 2", Text: "two"},
		extract.Page{Locator: "Büro.docx", Text: "memo"},
		extract.Page{Locator: "a.csv, row 1", Text: "café | 1\n"},
		extract.Page{Locator: "forwarded message.eml, Earlier", Text: "Subject: Earlier\n\nForwarded"})
	assertHasNote(t, doc, "broken.xlsx was not read: The file is damaged")
}

func TestEmbeddedFilesShareLimits(t *testing.T) {
	doc := extractAsFormat(t, "eml", []byte(strings.Repeat(mailHeader+"Content-Type: message/rfc822\n\n", 50)))
	if len(doc.Pages) != 6 || len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "nested in more than 5") {
		t.Errorf("%d pages, with notes %q", len(doc.Pages), doc.Notes)
	}
	doc = extractAsFormat(t, "eml", []byte(mailHeader+buildMultipart("mixed", slices.Repeat([]string{buildAttachment("", nil)}, 200)...)))
	if len(doc.Notes) != 101 {
		t.Errorf("%d notes for 200 empty attachments", len(doc.Notes))
	}
	attachment := buildAttachment("filename=a.txt", []byte("text"))
	_, err := extract.New(extract.Config{MaxPages: 2}).Extract(t.Context(), "", []byte(mailHeader+buildMultipart("mixed", attachment, attachment)))
	assertErrorKind(t, err, apperr.TooLarge, "ROOST_MAX_PAGES")
}

func TestMailboxAndWebArchive(t *testing.T) {
	const separator = "From ann@a.test Mon Jan  1 10:00:00 2024\nFrom: Ann\nMessage-ID: <a>\n"
	assertPages(t, extractAsFormat(t, "mbox", []byte(separator+"Subject: A\n\none\nFrom here on\n\n"+separator+"\ntwo")),
		extract.Page{Locator: "message 1: A", Text: "From: Ann\nSubject: A\n\none\nFrom here on"},
		extract.Page{Locator: "message 2", Text: "From: Ann\n\ntwo"})
	assertPages(t, extractAsFormat(t, "mht", []byte(mailHeader+buildMultipart("related",
		"Content-Type: text/html\n\n<meta charset=windows-1252><p>caf\xe9", "Content-Type: text/css\n\np{}"))), extract.Page{Text: "café"})
	extractAsFormat(t, "text", []byte("From: Ann\nTo: all\nAmount: 5\n\nA memo"))
}

func FuzzMail(f *testing.F) {
	for _, c := range mailBodyCases {
		f.Add(c.part[:min(len(c.part), 400)])
	}
	f.Add("Subject: =?gbk?Q?a?=\n" + buildMultipart("mixed", buildAttachment("filename*=latin1''%FC.md", []byte("# a")), "Content-Type: message/rfc822\n\nTo: a\n\nb"))
	f.Fuzz(func(t *testing.T, part string) {
		doc, err := extractor.Extract(t.Context(), "a.eml", []byte(mailHeader+part))
		assertInvariants(t, doc, err)
	})
}
