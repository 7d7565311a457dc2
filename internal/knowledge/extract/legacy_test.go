package extract_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

// buildCompoundFile returns a compound file with up to three top-level streams, given as pairs of name and content. Each
// is padded to 4,096 bytes, so that the file needs no mini stream.
func buildCompoundFile(streams ...string) []byte {
	const sectorSize, streamSectors, endOfChain, none = 512, 8, 0xfffffffe, 0xffffffff
	streamCount := len(streams) / 2
	data := make([]byte, sectorSize*(3+streamCount*streamSectors))
	write := func(offset int, values ...uint32) { _, _ = binary.Encode(data[offset:], binary.LittleEndian, values) }
	copy(data, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
	copy(data[24:], "\x3e\x00\x03\x00\xfe\xff\x09\x00\x06\x00")
	copy(data[80:], strings.Repeat("\xff", 2*sectorSize-80))
	write(44, 1, 1, 0, 4096, endOfChain, 0, endOfChain, 0, 0)
	write(sectorSize, 0xfffffffd, endOfChain) // sector 0 is the allocation table, and sector 1 the directory
	writeEntry := func(index int, name string, kind byte, sibling, child, start, size uint32) {
		offset := 2*sectorSize + 128*index
		copy(data[offset:], strings.Join(strings.Split(name, ""), "\x00"))
		copy(data[offset+64:], []byte{byte(2*len(name) + 2), 0, kind, 1})
		write(offset+68, none, sibling, child)
		write(offset+116, start, size)
	}
	writeEntry(0, "Root Entry", 5, none, 1, endOfChain, 0)
	for i := range streamCount {
		start, sibling := 2+i*streamSectors, uint32(i+2)
		if i == streamCount-1 {
			sibling = none
		}
		writeEntry(i+1, streams[2*i], 2, sibling, none, uint32(start), 4096)
		for sector := start; sector < start+streamSectors; sector++ {
			write(sectorSize+4*sector, uint32(sector+1))
		}
		write(sectorSize+4*(start+streamSectors-1), endOfChain)
		copy(data[sectorSize*(start+1):], streams[2*i+1])
	}
	return data
}

func TestLegacyRejectionsNeedNoLibreOffice(t *testing.T) {
	word := buildCompoundFile("1Table", "", "WordDocument", "\xec\xa5\xc1\x00")
	for substring, files := range map[string][][]byte{
		"password": {
			buildCompoundFile("EncryptedPackage", ""),
			buildCompoundFile("WordDocument", "\xec\xa5\xc1\x00\x00\x00\x00\x00\x00\x00\x00\x01"),
			buildCompoundFile("PowerPoint Document", "", "Current User", strings.Repeat("\x00", 12)+"\xdf\xc4\xd1\xf3"),
		},
		"damaged":   {word[:8], word[:1000], word[:len(word)-1000], buildCompoundFile("WordDocument", "\xec\xa5\xc1\x00")},
		"Publisher": {buildCompoundFile("Contents", "")},
	} {
		for _, data := range files {
			_, err := extractor.Extract(t.Context(), "a.doc", data)
			assertErrorKind(t, err, apperr.Invalid, substring)
		}
	}
}

func TestMissingLibreOfficeComponentNamesItsPackage(t *testing.T) {
	root := t.TempDir()
	e := extract.New(extract.Config{LibreOffice: filepath.Join(root, "program", "soffice")})
	defer e.Close()
	for substring, data := range map[string][]byte{
		"(DOC), which needs LibreOffice. Install libreoffice-writer-nogui":  buildCompoundFile("1Table", "", "WordDocument", "\xec\xa5\xc1\x00"),
		"(RTF), which needs LibreOffice. Install libreoffice-writer-nogui":  []byte("\uFEFF\r\n{\\rtf1 hello}"),
		"(XLS), which needs LibreOffice. Install libreoffice-calc-nogui":    buildCompoundFile("Workbook", ""),
		"(XLSB), which needs LibreOffice. Install libreoffice-calc-nogui":   extracttest.Parts{"xl/workbook.bin": ""}.Zip(),
		"(PPT), which needs LibreOffice. Install libreoffice-impress-nogui": buildCompoundFile("PowerPoint Document", ""),
	} {
		_, err := e.Extract(t.Context(), "a", data)
		assertErrorKind(t, err, apperr.Unavailable, substring)
	}

	versions := map[string]bool{e.GetVersion(): true}
	for _, name := range []string{"program/soffice", "share/registry/main.xcd", "share/registry/writer.xcd", "share/registry/calc.xcd"} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, nil, 0o700); err != nil {
			t.Fatal(err)
		}
		versions[e.GetVersion()] = true
	}
	if len(versions) != 3 {
		t.Errorf("versions are %v, expected one for no component and one for each of two", versions)
	}
	_, err := e.Extract(t.Context(), "a", buildCompoundFile("PowerPoint Document", ""))
	assertErrorKind(t, err, apperr.Unavailable, "libreoffice-impress-nogui")
}
