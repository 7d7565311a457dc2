package extract_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/apperr"
)

// storage is a directory of a compound file. Each value is a storage, or a string of less than 4,096 bytes.
type storage map[string]any

func encodeUTF16(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	return string(data)
}

func encodeUint32s(values ...uint32) string {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return string(data)
}

// encodeStorage returns a compound file whose streams are all in the mini stream, which holds up to 8 KiB.
func (s storage) encodeStorage() []byte {
	const sectorSize, miniSectorSize, endOfChain, none = 512, 64, 0xfffffffe, 0xffffffff
	pad := func(text string, size int) string { return text + strings.Repeat("\x00", (size-len(text)%size)%size) }
	appendChain := func(table []uint32, length int) []uint32 {
		for range length - 1 {
			table = append(table, uint32(len(table)+1))
		}
		return append(table, endOfChain)
	}
	var (
		entries    = []string{""}
		miniStream string
		miniTable  []uint32
		addEntries func(storage) uint32
	)
	encodeEntry := func(name string, kind, sibling, child uint32, start, size int) string {
		return pad(encodeUTF16(name+"\x00"), 64) + pad(encodeUint32s(uint32(2*len(name)+2)|kind<<16, none, sibling, child), 52) +
			encodeUint32s(uint32(start), uint32(size), 0)
	}
	addEntries = func(s storage) uint32 {
		sibling := uint32(none)
		for _, name := range slices.Sorted(maps.Keys(s)) {
			var entry string
			switch value := s[name].(type) {
			case storage:
				entry = encodeEntry(name, 1, sibling, addEntries(value), 0, 0)
			case string:
				entry = encodeEntry(name, 2, sibling, none, len(miniTable), len(value))
				miniStream += pad(value, miniSectorSize)
				miniTable = appendChain(miniTable, len(miniStream)/miniSectorSize-len(miniTable))
			}
			sibling, entries = uint32(len(entries)), append(entries, entry)
		}
		return sibling
	}
	child := addEntries(s)
	entries[0] = encodeEntry("Root Entry", 5, none, child, 2, len(miniStream))
	miniStream = pad(miniStream, sectorSize)
	directory := pad(strings.Join(entries, ""), sectorSize)
	table := appendChain([]uint32{0xfffffffd, endOfChain}, len(miniStream)/sectorSize) // after the two tables
	header := pad("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 24) + pad("\x3e\x00\x03\x00\xfe\xff\x09\x00\x06", 20) +
		encodeUint32s(1, uint32(len(table)), 0, 4096, 1, 1, endOfChain, 0, 0)
	table = appendChain(table, len(directory)/sectorSize)
	return []byte(pad(header, sectorSize) + pad(encodeUint32s(table...), sectorSize) + pad(encodeUint32s(miniTable...), sectorSize) +
		miniStream + directory)
}

const propertiesStream = "__properties_version1.0"

// buildProperties returns a property stream. Each property is its tag, flags and two halves of a value.
func buildProperties(headerBytes int, properties ...uint32) string {
	return strings.Repeat("\x00", headerBytes) + encodeUint32s(properties...)
}

func newMSGFixture() storage {
	return storage{
		propertiesStream:       buildProperties(32, 0x00390040, 0, 0x7689c000, 0x01da3c45, 0x3FDE0003, 0, 28592, 0),
		"__substg1.0_0037001F": encodeUTF16("Büro"),
		"__substg1.0_0C1A001F": encodeUTF16("Ann"),
		"__substg1.0_0C1F001F": encodeUTF16("/O=CORP/CN=ANN"),
		"__substg1.0_1000001F": encodeUTF16("3060"),
		"__substg1.0_10130102": "<s>30</s>60 z\xb3",
		"__recip_version1.0_#00000000": storage{
			propertiesStream:       buildProperties(8, 0x0C150003, 0, 2, 7),
			"__substg1.0_3001001F": encodeUTF16("Bo"),
			"__substg1.0_39FE001F": encodeUTF16("bo@a.test"),
		},
		"__attach_version1.0_#00000000": storage{"__substg1.0_3707001F": encodeUTF16("a.txt"), "__substg1.0_37010102": "attached"},
		"__attach_version1.0_#00000001": storage{
			"__substg1.0_3001001F": encodeUTF16("Earlier"),
			"__substg1.0_3701000D": storage{
				propertiesStream:       buildProperties(24, 0x3FFD0003, 0, 1251, 0),
				"__substg1.0_1000001E": "\xd1\xf7\xb8\xf2\x00",
			},
		},
	}
}

func TestMSG(t *testing.T) {
	assertPages(t, extractAsFormat(t, "msg", newMSGFixture().encodeStorage()),
		extract.Page{Locator: "Büro", Text: "From: Ann\nCc: Bo <bo@a.test>\nDate: Mon, 01 Jan 2024 00:00:00 +0000\nSubject: Büro\n" +
			"Attachments: a.txt, Earlier\n\n~~30~~60 zł"},
		extract.Page{Locator: "a.txt", Text: "attached"},
		extract.Page{Locator: "Earlier", Text: "Счёт"})
}

func TestMSGStringsUseWindowsCodePage(t *testing.T) {
	for _, c := range []struct {
		internetCodePage uint32
		body, expected   string
	}{{28592, "\x9c", "ś"}, {50220, "\x93\xfa", "日"}, {50220, "\x1b$BF|\x1b(B", "日"}} {
		file := storage{propertiesStream: buildProperties(32, 0x3FDE0003, 0, c.internetCodePage, 0), "__substg1.0_1000001E": c.body}
		assertPages(t, extractAsFormat(t, "msg", file.encodeStorage()), extract.Page{Text: c.expected})
	}
}

func TestUnreadableMSG(t *testing.T) {
	encrypted := newMSGFixture()
	encrypted["__substg1.0_001A001F"] = encodeUTF16("IPM.Note.SMIME")
	assertHasNote(t, extractAsFormat(t, "msg", encrypted.encodeStorage()), "The message is encrypted")

	rtfOnly := newMSGFixture()
	delete(rtfOnly, "__substg1.0_1000001F")
	delete(rtfOnly, "__substg1.0_10130102")
	rtfOnly["__substg1.0_10090102"] = `12345678MELA1234{\rtf1 a}`
	assertHasNote(t, extractAsFormat(t, "msg", rtfOnly.encodeStorage()), "The message's formatted body was not read: The file is a Rich Text")

	data := newMSGFixture().encodeStorage()
	oversized := bytes.Clone(data)
	binary.LittleEndian.PutUint32(oversized[bytes.Index(data, []byte(encodeUTF16("__substg1.0_0037001F")))+120:], 1<<31)
	for _, damaged := range [][]byte{data[:len(data)/2], oversized} {
		_, err := extractor.Extract(t.Context(), "a.msg", damaged)
		assertErrorKind(t, err, apperr.Invalid, "damaged")
	}
}

func FuzzMSG(f *testing.F) {
	fixture := newMSGFixture().encodeStorage()
	f.Add(uint16(0), []byte{})
	f.Add(uint16(512), []byte{0, 0, 0, 0, 1, 0, 0, 0, 2})
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		data := bytes.Clone(fixture)
		copy(data[8+int(offset)%(len(data)-8):], patch)
		doc, err := extractor.Extract(t.Context(), "a.msg", data)
		assertInvariants(t, doc, err)
	})
}
