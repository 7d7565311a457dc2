package extract

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
)

// FuzzXML compares a part's text and attributes with those that encoding/xml decodes.
func FuzzXML(f *testing.F) {
	f.Add(`x="1 &lt; 2" w:y = '"&#xe9;>'`, "a&amp;lt;<w:b c='/'/><![CDATA[<&amp;]]><!-- <c> --><?pi ?>\r\n<d>&#65;</d >")
	e := New(Config{})
	f.Cleanup(e.Close)
	f.Fuzz(func(t *testing.T, attrs, content string) {
		source := "<root " + attrs + ">" + content + "</root>"
		var expected struct {
			Attrs []xml.Attr `xml:",any,attr"`
		}
		text, err := decodeReferenceText(source)
		if err != nil || xml.Unmarshal([]byte(source), &expected) != nil {
			return
		}
		var packed bytes.Buffer
		w := zip.NewWriter(&packed)
		member, _ := w.CreateHeader(&zip.FileHeader{Name: "a"}) // writing to memory cannot fail
		_, _ = io.WriteString(member, source)
		_ = w.Close()
		openPart := func() *part {
			return (&documentParser{ctx: t.Context(), extractor: e, lease: lease{budget: e.budget}}).openArchive(packed.Bytes()).openPart("a")
		}
		// The parser may report an error; otherwise its text must match.
		if x := openPart(); x.readText() != sanitizeText(text) && x.canContinue() {
			t.Errorf("the text of %q is %q, not %q", source, sanitizeText(text), openPart().readText())
		}
		for root := range openPart().walkElements() {
			if len(expected.Attrs) > 0 && root.getAttr(expected.Attrs[0].Name.Local) != sanitizeText(expected.Attrs[0].Value) {
				t.Errorf("%q has %q, not %q", source, expected.Attrs[0], root.getAttr(expected.Attrs[0].Name.Local))
			}
			break
		}
	})
}

func decodeReferenceText(source string) (string, error) {
	var text strings.Builder
	for decoder := xml.NewDecoder(strings.NewReader(source)); ; {
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.Directive:
			return "", errors.New("a declaration may not stand inside an element")
		}
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
	}
}
